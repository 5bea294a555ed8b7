import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import type { Exchange } from '../../api/http/exchange.js';
import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import type { Query } from '../../runs/asking/query.js';
import { RunError } from '../../runs/asking/run-error.js';
import type { RunView } from '../../runs/views/run.js';
import { delayOf, questionOf } from '../outcome.js';

const text = (description: string): { type: 'string'; description: string } => ({ type: 'string', description });

const properties = {
  content: text('The message for the agent, or the answer to its question.'),
  session_id: text('Calls with the same id are one conversation. Leave it out for a question that stands alone.'),
  idempotency_key: text(
    'The same for a call and its retries, so that nothing is done twice. New for each new message.',
  ),
  user_id: text('The user on whose behalf you ask. Leave it out unless you were given one.'),
  time_zone: text('An IANA name such as Asia/Shanghai.'),
  metadata: { type: 'object', description: "Values for the agent's tools." },
  output_schema: { type: 'object', description: 'A JSON Schema, to get the answer as an object that matches it.' },
  supersede: { type: 'boolean', description: "Cancel this session's run that waits for approval, and go on." },
};

export function toolOf({ name, description }: RunnableAgent): Tool {
  return {
    name,
    description: description || `Ask the agent ${name}.`,
    inputSchema: { type: 'object', properties, required: ['content'], additionalProperties: false },
  };
}

const invalid = (message: string): GatewayError => new GatewayError('invalid_request', message);

/** A whole number is taken as its digits. */
function idOf(value: unknown): string | undefined {
  return typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : ((value ?? undefined) as string);
}

/** The values are checked where those of every query are. */
export function queryOf(exchange: Exchange, agent: string, args: Record<string, unknown>): Query {
  for (const name in args) {
    if (Object.hasOwn(properties, name)) continue;
    throw invalid(
      `Unknown argument "${name.slice(0, 100)}". The arguments are: ${Object.keys(properties).join(', ')}.`,
    );
  }
  const supersede = args.supersede ?? undefined;
  if (supersede !== undefined && typeof supersede !== 'boolean') throw invalid('supersede must be true or false.');
  const [named, header] = [idOf(args.idempotency_key), exchange.idempotencyKey];
  if (named !== undefined && header !== undefined && named !== header) {
    throw invalid('idempotency_key and the header Idempotency-Key differ. Send one of them.');
  }
  const { tenant, userId, agents } = exchange.viewer(idOf(args.user_id));
  return {
    tenant,
    userId,
    agents,
    agent,
    content: args.content as string,
    sessionId: idOf(args.session_id),
    idempotencyKey: named ?? header,
    timeZone: (args.time_zone ?? undefined) as Query['timeZone'],
    metadata: (args.metadata ?? undefined) as Query['metadata'],
    outputSchema: (args.output_schema ?? undefined) as Query['outputSchema'],
    supersede,
  };
}

/** A calling model may read nothing but the text, so that says how to go on. */
function textsOf(run: RunView, { idempotencyKey }: Query): string[] {
  if (run.status === 'completed') return [run.content ?? ''];
  const session = `session_id ${JSON.stringify(run.session_id)}`;
  const question = questionOf(run);
  if (question !== undefined)
    return [question, `The agent asks this. Call it with the answer as content and ${session}.`];
  const next =
    idempotencyKey === undefined
      ? `Do not ask for the same thing again. After the decision, ask with ${session} how it went.`
      : 'After the decision, this same call gets the answer too.';
  return [`${delayOf(run)} ${next}`];
}

function contentOf(texts: readonly string[], run?: RunView): CallToolResult['content'] {
  const doubts = run?.tool_calls.filter(({ status }) => status === 'unknown') ?? [];
  const notes = doubts.map(({ name }) => `It is not known whether the agent's call of ${name} took effect.`);
  return [...texts, ...notes].map((one) => ({ type: 'text', text: one }));
}

export function resultOf(run: RunView, query: Query): CallToolResult {
  return { content: contentOf(textsOf(run, query), run), structuredContent: run, isError: false };
}

export function failureOf(failure: GatewayError, traceId: string): CallToolResult {
  const { code, error, message, retryAfterMs } = failure;
  const run = failure instanceof RunError ? failure.run : undefined;
  const texts = [`${error}: ${message}`];
  if (run && failure.status >= 500) {
    texts.push(
      `To go on without repeating anything, send the same arguments with session_id ${JSON.stringify(run.session_id)}.`,
    );
  }
  const structuredContent = {
    trace_id: traceId,
    ...run,
    error: { code, error, message, retry_after_ms: retryAfterMs },
  };
  return { content: contentOf(texts, run), structuredContent, isError: true };
}
