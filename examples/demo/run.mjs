// npm run demo: a sample order service, the gateway in front of it, two questions asked as a backend would, and Studio.
import { buildIfNeeded, startGateway } from './gateway-process.mjs';
import { startOrderService } from './order-service.mjs';
import { startStandInModel } from './stand-in-model.mjs';
import { addPolicies, sendTraffic } from './traffic.mjs';

// The second does not name the order, so it can be answered only from the session's memory.
const questions = ['Where is order 12345?', 'The teapot in that order arrived broken. Please refund it.'];

/** Resolves to the stand-in, unless the environment names a model. */
async function chooseModel() {
  const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
  if ([OPENAI_API_KEY, OPENAI_BASE_URL].some((value) => value?.trim())) {
    console.log(`Model: ${OPENAI_MODEL || 'not named'}, from your OPENAI_* settings.`);
    return undefined;
  }
  console.log('Model: a SCRIPTED STAND-IN, not a language model. The gateway, its memory and the tool calls are real.');
  console.log('For a real model, set OPENAI_MODEL with OPENAI_API_KEY or OPENAI_BASE_URL, in the shell or in .env.');
  return startStandInModel();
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
const standIn = await chooseModel();
const files = standIn ? ['stand-in-models.yaml', 'gateway.yaml'] : ['gateway.yaml'];
const gateway = await startGateway(files, { ORDER_SERVICE_URL: orderService, STAND_IN_URL: standIn?.url });
try {
  for (const question of questions) await ask(gateway.url, question);
  await addPolicies(gateway.url);
  // A real model costs money, so it is asked nothing more.
  if (standIn) {
    console.log('\nSending sample traffic, with some failures, so that Studio has something to show...');
    gateway.hush();
    await sendTraffic(gateway.url, standIn);
  }
  console.log(`
Studio:         ${gateway.url}/studio
Swagger UI:     ${gateway.url}/docs
Sample order:   ${orderService}/orders/12345
The agents:     examples/demo/gateway.yaml

Try "Refund order 67890": above $500, a refund waits for a person's approval.
Press Ctrl-C to stop. The demo's sessions are deleted then.`);
} catch (error) {
  console.error(error.message);
  gateway.stop(1);
}
