// Not a language model: a few rules behind OpenAI's chat API, so that the demo runs without a key.
// It keeps no state and knows no orders. All it says comes from the history and tool results that the gateway sends.
import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { sendJson, serve } from './json-server.mjs';

const textOf = ({ content }) => (Array.isArray(content) ? content.map((part) => part.text).join(' ') : content);
const say = (content) => ({ content });
const call = (name, args) => ({
  tool_calls: [{ index: 0, id: randomUUID(), type: 'function', function: { name, arguments: JSON.stringify(args) } }],
});

/** A failed tool's result is prose. */
function resultOf(message) {
  try {
    return JSON.parse(textOf(message));
  } catch {
    return {};
  }
}

function decide(messages) {
  const questions = messages.filter(({ role }) => role === 'user').map((message) => textOf(message).toLowerCase());
  const orderId = questions.map((question) => /(?:order\s*#?|#)(\d+)/.exec(question)?.[1]).findLast(Boolean);
  if (!orderId) return say('I am a scripted stand-in. Ask me "Where is order 12345?" or "Refund order 67890."');

  const last = messages.at(-1);
  if (last.role !== 'tool') return call('query_order_by_id', { order_id: orderId });

  const { refund_id, amount, items, status, location } = resultOf(last);
  if (refund_id) return say(`I have refunded $${amount} of order ${orderId}. The reference is ${refund_id}.`);
  if (!items) return say(`That did not work. ${textOf(last)}`);

  const question = questions.at(-1);
  if (!question.includes('refund')) {
    const names = items.map(({ name }) => name).join(' and ');
    return say(`Order ${orderId} (${names}) is ${status}, at ${location}.`);
  }
  const named = items.filter(({ name }) => question.includes(name));
  const price = (named.length ? named : items).reduce((total, item) => total + item.price, 0);
  return call('refund_order', { order_id: orderId, amount: price });
}

async function complete(request, response) {
  const { model, messages, stream } = await json(request);
  const message = { role: 'assistant', ...decide(messages) };
  const finish_reason = message.tool_calls ? 'tool_calls' : 'stop';
  if (!stream) return sendJson(response, 200, { model, choices: [{ index: 0, message, finish_reason }] });

  const deltas = message.content?.split(/(?<= )/).map(say) ?? [message];
  response.setHeader('content-type', 'text/event-stream');
  for (const choice of [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason }]) {
    response.write(`data: ${JSON.stringify({ model, choices: [{ index: 0, ...choice }] })}\n\n`);
  }
  response.end('data: [DONE]\n\n');
}

export const startStandInModel = async () => `${await serve(complete)}/v1`;
