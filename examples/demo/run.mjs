// npm run demo: a sample order service, the gateway in front of it, and two questions asked as a backend would.
import { buildIfNeeded, startGateway } from './gateway-process.mjs';
import { startOrderService } from './order-service.mjs';
import { startStandInModel } from './stand-in-model.mjs';

// The second does not name the order, so it can be answered only from the session's memory.
const questions = ['Where is order 12345?', 'The teapot in that order arrived broken. Please refund it.'];

async function chooseModel() {
  const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
  if ([OPENAI_API_KEY, OPENAI_BASE_URL].some((value) => value?.trim())) {
    console.log(`Model: ${OPENAI_MODEL || 'not named'}, from your OPENAI_* settings.`);
    return {};
  }
  console.log('Model: a SCRIPTED STAND-IN, not a language model. The gateway, its memory and the tool calls are real.');
  console.log('For a real model, set OPENAI_MODEL with OPENAI_API_KEY or OPENAI_BASE_URL, in the shell or in .env.');
  return { OPENAI_BASE_URL: await startStandInModel(), OPENAI_MODEL: 'scripted-stand-in' };
}

async function ask(url, content) {
  const body = JSON.stringify({ session_id: 'tour', content });
  console.log(`\nPOST /agent/query ${body}`);
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(`${url}/agent/query`, { method: 'POST', headers, body });
  const { data, error, message, trace_id } = await response.json();
  if (!response.ok) throw new Error(`  Failed with ${response.status} ${error}: ${message}`);
  console.log(`  Answer: ${data.status === 'completed' ? data.content : `none yet, the run is ${data.status}`}`);
  console.log(`  Tools:  ${data.tool_calls.map(({ name, status }) => `${name} (${status})`).join(', ') || 'none'}`);
  console.log(`  Trace:  ${trace_id}`);
}

buildIfNeeded();
const { loadDotEnv } = await import('../../dist/config/dot-env.js');
try {
  loadDotEnv();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

const orderService = await startOrderService();
const gateway = await startGateway({ ORDER_SERVICE_URL: orderService, ...(await chooseModel()) });
try {
  for (const question of questions) await ask(gateway.url, question);
  console.log(`
Swagger UI:     ${gateway.url}/docs
Sample order:   ${orderService}/orders/12345
The agent:      examples/demo/gateway.yaml

Try "Refund order 67890": above $500, a refund waits for a person's approval.
Press Ctrl-C to stop. The demo's sessions are deleted then.`);
} catch (error) {
  console.error(error.message);
  gateway.stop(1);
}
