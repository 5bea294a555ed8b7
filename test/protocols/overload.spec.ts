import { jest } from '@jest/globals';
import { GatewayError } from '../../src/core/errors.js';
import { Overload } from '../../src/resilience/overload.js';
import { keys, useDesk } from './desk.js';

const desk = useDesk();
const chat = { model: 'orders', messages: [{ role: 'user', content: 'Hi.' }] };
const rpc = (method: string, params: object) => ({ jsonrpc: '2.0', id: 1, method, params });
const message = (messageId: string) => ({ message: { messageId, role: 'ROLE_USER', parts: [{ text: 'Hi.' }] } });

/** Sends it to an overloaded replica, and then again to one that has recovered. */
async function refusedOnce(path: string, body: object) {
  const headers = {
    authorization: `Bearer ${keys.all}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const send = () => fetch(desk.gateway.url + path, { method: 'POST', headers, body: JSON.stringify(body) });
  const error = new GatewayError('overloaded', 'Busy.', { retryAfterMs: 2000 });
  const refusal = jest.spyOn(Overload.prototype, 'refusal').mockReturnValueOnce(error);
  desk.cleanUps.push(() => refusal.mockRestore());
  const refused = await send();
  expect(await (await send()).text()).toContain('Hello');
  expect(desk.upstream.requests).toHaveLength(1);
  const logged = desk.gateway.logs.find(({ trace_id }) => trace_id === refused.headers.get('x-trace-id'));
  expect(logged).toMatchObject({ msg: 'request refused', error: 'overloaded', reason: 'Busy.', tenant: 'acme' });
  return refused;
}

describe('an overloaded replica', () => {
  it.each([false, true])("has OpenAI's clients retry (stream: %s)", async (stream) => {
    const { status, headers } = await refusedOnce('/v1/chat/completions', { ...chat, stream });
    expect([status, headers.get('retry-after'), headers.get('x-should-retry')]).toEqual([503, '2', 'true']);
  });

  it.each(['SendMessage', 'SendStreamingMessage'])('answers %s with a 503, and makes no task', async (method) => {
    const reply = await refusedOnce('/a2a', rpc(method, message(method)));
    expect([reply.status, reply.headers.get('retry-after')]).toEqual([503, '2']);
    expect(await reply.json()).toMatchObject({ id: 1, error: { data: [{ reason: 'OVERLOADED' }] } });
  });

  it('tells an MCP client when to call again, and counts the refusal', async () => {
    const counted = async () => {
      const headers = { authorization: `Bearer ${keys.all}` };
      const metrics = await (await fetch(`${desk.gateway.url}/metrics`, { headers })).text();
      return Number(/error_replies_total\{error="overloaded"\} (\d+)/.exec(metrics)?.[1] ?? 0);
    };
    const before = await counted();
    const reply = await refusedOnce('/mcp', rpc('tools/call', { name: 'orders', arguments: { content: 'Hi.' } }));
    const error = { error: 'overloaded', retry_after_ms: 2000 };
    expect(await reply.json()).toMatchObject({ result: { isError: true, structuredContent: { error } } });
    expect(await counted()).toBe(before + 1);
  });
});
