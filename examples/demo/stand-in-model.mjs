// Not a language model: a few rules behind OpenAI's chat API, so that the demo runs without a key.
// It keeps no state and knows no orders. All it says comes from the history and tool results that the gateway sends.
import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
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

const orderIn = (text) => /(?:order\s*#?|#)(\d+)/i.exec(text)?.[1];

function orders(messages) {
  const questions = messages.filter(({ role }) => role === 'user').map((message) => textOf(message).toLowerCase());
  const orderId = questions.map(orderIn).findLast(Boolean);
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

/** Quotes the first passage that the gateway found. */
function support(messages) {
  const last = messages.at(-1);
  if (last.role === 'tool') return say(textOf(last));
  const [question, ...rest] = textOf(last).split('\n');
  const passage = rest.find((line) => line.startsWith('{"knowledge"'));
  if (orderIn(question)) return call('orders', { input: question });
  return say(passage ? JSON.parse(passage).text : 'Our policies say nothing about that.');
}

function sorter(messages) {
  const complaint = textOf(messages.at(-1));
  const policy_question = /late|delay/i.test(complaint) ? 'What if a delivery is late?' : 'What if an item is damaged?';
  return say(JSON.stringify({ order_question: `Where is order ${orderIn(complaint) ?? 'unknown'}?`, policy_question }));
}

function writer(messages) {
  const given = textOf(messages.at(-1)).split('\n').slice(1);
  return say(['We are sorry about this.', ...given.filter((line) => line.endsWith('.'))].join(' '));
}

/** By the start of each agent's instructions. */
const roles = { 'You answer': support, 'You sort': sorter, 'You write': writer };

function decide(messages) {
  const [, role = orders] = Object.entries(roles).find(([start]) => textOf(messages[0]).startsWith(start)) ?? [];
  return role(messages);
}

async function complete(request, response, down) {
  const { model, messages, stream } = await json(request);
  // It pauses as a model would, so that a waterfall has something to show.
  await sleep(80 + Math.random() ** 3 * 400);
  if (down.has(model)) return sendJson(response, 503, { error: { message: 'A scripted outage.' } });
  const message = { role: 'assistant', ...decide(messages) };
  const finish_reason = message.tool_calls ? 'tool_calls' : 'stop';
  if (!stream) return sendJson(response, 200, { model, choices: [{ index: 0, message, finish_reason }] });

  const deltas = message.content?.split(/(?<= )/).map(say) ?? [message];
  response.setHeader('content-type', 'text/event-stream');
  for (const choice of [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason }]) {
    response.write(`data: ${JSON.stringify({ model, choices: [{ index: 0, ...choice }] })}\n\n`);
    await sleep(10);
  }
  response.end('data: [DONE]\n\n');
}

/** The models named in `down` answer 503. */
export async function startStandInModel() {
  const down = new Set();
  return { url: `${await serve((request, response) => complete(request, response, down))}/v1`, down };
}
