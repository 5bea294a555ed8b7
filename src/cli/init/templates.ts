import { randomBytes } from 'node:crypto';
import { oneLine, withEscapes } from '../printable.js';
import { assumedAddress, type Choice, type Service } from './service.js';

export const schemaFile = 'gateway.schema.json';

const maxRemarkLength = 140;

const head = `# yaml-language-server: $schema=./${schemaFile}
# A running gateway reloads this file when you save it. "agent-gateway check" finds mistakes.

# The model comes from the OPENAI_* lines of .env. To have several, or a fallback, list them here:
# models:
#   main:
#     base_url: https://api.openai.com/v1
#     api_key: \${OPENAI_API_KEY}
#     model: \${OPENAI_MODEL}
`;

const plainBody = `
# A REST call becomes a tool like this. List its name in the agent's tools too.
# tools:
#   get_order:
#     description: Look up one of the customer's orders.
#     parameters: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
#     http: { url: '${assumedAddress}/orders/{order_id}' }
#     bind: { customer_id: user_id } # from the caller; the model can neither see nor choose it

agents:
  assistant:
    instructions: You are a helpful assistant.
    tools: []
`;

/** Text from a document stays text: neither YAML nor a variable. */
function scalar(text: string): string {
  if (/^(?!(true|false|null)$)[a-z][\w./-]*$/i.test(text)) return text;
  return withEscapes(JSON.stringify(text.split('${').join('$${'))).replaceAll('\uFFFD', '\\ufffd');
}

function operationLine({ key, enabled, remark }: Choice): string {
  // The gateway takes a replacement character as the sign of a damaged file.
  const comment = oneLine(remark).slice(0, maxRemarkLength).toWellFormed().replaceAll('\uFFFD', '').trimEnd();
  return `      ${enabled ? '' : '# '}- ${scalar(key)}${comment && ` # ${comment}`}`;
}

function serviceBody({ openapi, needsAddress, choices }: Service): string {
  const address = needsAddress ? `\n    base_url: ${assumedAddress} # the document names no address: correct this` : '';
  const operations = choices.some(({ enabled }) => enabled) ? 'operations:' : '# operations:';
  return `
tools:
  service:
    openapi: ${scalar(openapi)}${address}
    # headers: { Authorization: 'Bearer \${SERVICE_TOKEN}', X-User-Id: '{user_id}' }
    # bind: { customerId: user_id } # from the caller. Without it, any user can ask for any customer's data
    # overrides: { someWrite: { approval: true } } # a person approves each call of that operation

    # Reads are enabled. An operation that may change data is not, until you remove its "#".
    ${[operations, ...choices.map(operationLine)].join('\n')}

agents:
  assistant:
    instructions: Answer with the help of your tools. Look things up, and never guess.
    tools: [service]
`;
}

export function gatewayYaml(service?: Service): string {
  return head + (service ? serviceBody(service) : plainBody);
}

export function dotEnv(): string {
  return `# The model. For OpenAI, set the key and the model. For another compatible server, also set its
# address, such as http://localhost:11434/v1 for Ollama.
OPENAI_API_KEY=
OPENAI_MODEL=
OPENAI_BASE_URL=

# Callers send this as "Authorization: Bearer <key>".
GATEWAY_API_KEY=${randomBytes(32).toString('hex')}

# HOST=127.0.0.1
# PORT=8080
# Without Redis, sessions are kept in ./data, for one process.
# REDIS_URL=redis://localhost:6379
`;
}
