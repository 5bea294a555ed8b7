import { randomUUID } from 'node:crypto';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { hang } from '../api/shop.js';
import { until } from '../support/client.js';
import { redisStore, stores } from '../support/stores.js';
import { askUser, keys, lookUp, refund, useDesk } from './desk.js';

const desk = useDesk();
const textOf = ({ content }: any) => content.map(({ text }: any) => text).join('\n');
const runsOf = async (session: string, gateway = desk.native) =>
  (await gateway.get(`/runs?session_id=${session}`)).data.items;

describe.each([
  ['2025-11-25', 'legacy'],
  ['2026-07-28', 'auto'],
] as const)('a client of %s', (version, mode) => {
  async function connect({ url = desk.gateway.url, key = keys.all, headers = {}, fetch = globalThis.fetch } = {}) {
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
    const requestInit = { headers: { authorization: `Bearer ${key}`, ...headers } };
    await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit, fetch }));
    desk.cleanUps.push(() => client.close());
    expect(client.getNegotiatedProtocolVersion()).toBe(version);
    const call = (args: object, options?: object, more?: object): Promise<any> =>
      client.callTool({ name: 'orders', arguments: { ...args }, ...more }, options);
    return Object.assign(client, { call });
  }

  it('sees as tools the agents that it may ask, and can call no other', async () => {
    const { tools } = await (await connect()).listTools();
    expect(tools.map(({ name }) => name)).toEqual(['orders', 'reader', 'persistent', 'polite', 'triage']);
    expect(tools[0]).toMatchObject({ description: 'Refunds orders.', inputSchema: { required: ['content'] } });

    const narrow = await connect({ key: keys.narrow });
    expect((await narrow.listTools()).tools.map(({ name }) => name)).toEqual(['reader']);
    for (const name of ['orders', 'hidden', 'none']) {
      await expect(narrow.call({ content: 'Hi.' }, {}, { name })).rejects.toMatchObject({ code: -32602 });
    }
  });

  it('gets the answer as text and the run as data, and goes on in its session', async () => {
    const client = await connect({ headers: { 'x-user-id': 'ann' } });
    const first = await client.call({ content: 'One.' });
    expect(first).toMatchObject({
      isError: false,
      content: [{ type: 'text', text: 'Hello there.' }],
      structuredContent: { status: 'completed', content: 'Hello there.', user_id: 'ann' },
    });
    await client.call({ content: 'Two.', session_id: first.structuredContent.session_id });
    expect(desk.prompt).toEqual(['system: Help.', 'user: One.', 'assistant: Hello there.', 'user: Two.']);
  });

  it('reads what is wrong with its arguments', async () => {
    const client = await connect({ headers: { 'x-user-id': 'ann' } });
    for (const [args, message] of [
      [{}, 'content is required'],
      [{ content: 'Hi.', sessionId: 'a' }, 'Unknown argument "sessionId"'],
      [{ content: 'Hi.', session_id: {} }, 'session_id must be text'],
      [{ content: 'Hi.', supersede: 'yes' }, 'supersede must be'],
      [{ content: 'Hi.', user_id: 'bob' }, 'different users'],
    ] as const) {
      const result = await client.call(args);
      expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining(message)]);
    }
    expect(desk.upstream.requests).toEqual([]);
  });

  it('reads a failure, and how to go on without a second write', async () => {
    desk.script(refund(), { status: 503 }, 'Refunded.');
    const client = await connect();
    const failed = await client.call({ content: 'Refund.' });
    const { session_id, error, tool_calls } = failed.structuredContent;
    expect([failed.isError, error.error, tool_calls]).toEqual([
      true,
      'upstream_unavailable',
      [{ name: 'refund', status: 'ok' }],
    ]);
    expect(textOf(failed)).toContain(session_id);

    expect(textOf(await client.call({ content: 'Refund.', session_id }))).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
  });

  it('is told of a write whose outcome is unknown', async () => {
    desk.script(refund(), 'Done, I think.');
    desk.backend.handler = () => 'reset';
    expect(textOf(await (await connect()).call({ content: 'Refund.' }))).toMatch(/not known whether .* refund/);
  });

  it('repeats nothing under an idempotency key, as an argument or a header', async () => {
    desk.script(refund(), 'Refunded.');
    const key = randomUUID();
    const first = await (await connect()).call({ content: 'Refund.', idempotency_key: key });
    const keyed = await connect({ headers: { 'idempotency-key': key } });
    expect((await keyed.call({ content: 'Refund.' })).structuredContent).toEqual(first.structuredContent);
    expect((await keyed.call({ content: 'Other.' })).structuredContent.error.error).toBe('idempotency_key_reused');
    expect(desk.refunds).toBe(1);
  });

  it('is told of an approval, and gets the answer after it', async () => {
    desk.script(refund(900), 'Refunded.');
    const [client, args] = [await connect(), { content: 'Refund.', idempotency_key: randomUUID() }];
    const waiting = await client.call(args);
    const path = `/approvals/${waiting.structuredContent.pending[0].id}`;
    expect(waiting.structuredContent).toMatchObject({ status: 'waiting', content: null });
    expect(textOf(waiting)).toContain(path);

    await desk.native.post(path, { decision: 'approve' });
    expect(textOf(await client.call(args))).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
  });

  it("answers the agent's question", async () => {
    desk.script(askUser, 'Blue it is.');
    const client = await connect();
    const asked = await client.call({ content: 'Paint it.' });
    const [, session_id] = /^Which one\?\n- Red\n- Blue\n.*session_id "(.+)"/.exec(textOf(asked))!;
    expect(textOf(await client.call({ content: 'Blue', session_id }))).toBe('Blue it is.');
    expect(desk.prompt.at(-1)).toBe('tool: Blue');
  });

  it('continues its trace from _meta', async () => {
    desk.script(lookUp(), 'Shipped.');
    const traceId = 'ab'.repeat(16);
    const _meta = { traceparent: `00-${traceId}-${'cd'.repeat(8)}-01` };
    const result = await (await connect()).call({ content: 'Where?' }, {}, { _meta });
    expect(result.structuredContent.trace_id).toBe(traceId);
    expect(desk.backend.ledger[0]!.headers.traceparent).toContain(traceId);
  });

  it('hears progress when it asks for it', async () => {
    desk.script(lookUp(), 'Shipped.');
    const heard: any[] = [];
    const result = await (await connect()).call({ content: 'Where?' }, { onprogress: (one: any) => heard.push(one) });
    expect(textOf(result)).toBe('Shipped.');
    expect(heard.map(({ progress }) => progress)).toEqual(heard.map((_, index) => index + 1));
    const steps = heard.map(({ message }) => message).filter((message) => message !== 'orders is writing');
    expect(steps).toEqual(['orders started', 'orders calls get_order', 'get_order: ok']);
  });

  const itOnRedis = stores.includes(redisStore) ? it : it.skip;
  itOnRedis('cancels its own call through any replica, and the same call then goes on', async () => {
    const env = await redisStore.env();
    const replicas = [await desk.start({}, env), await desk.start({}, env)];
    const native = replicas[0]!.with({ authorization: `Bearer ${keys.all}` });
    let requests = 0;
    const inTurn: typeof fetch = (_url, init) => fetch(`${replicas[requests++ % 2]!.url}/mcp`, init);
    const [client, bystander] = [await connect({ fetch: inTurn }), await connect({ fetch: inTurn })];
    const [model, other, cancelling] = [hang(), hang(), new AbortController()];
    desk.script(other, refund(), model, 'Refunded.');
    // Both clients count their requests alike, so these two calls have one id.
    const untouched = bystander.call({ content: 'Wait.', session_id: 'other' });
    const otherReply = await other.reached;
    const args = { content: 'Refund.', session_id: 'mine' };
    const call = client.call(args, { signal: cancelling.signal });
    await model.reached;

    cancelling.abort();

    await expect(call).rejects.toThrow();
    await model.aborted;
    await until(async () => (await runsOf('mine', native))[0].status === 'cancelled');
    expect(textOf(await client.call(args))).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
    const choices = [{ message: { content: 'Waited.' }, finish_reason: 'stop' }];
    otherReply.setHeader('content-type', 'application/json').end(JSON.stringify({ choices }));
    expect(textOf(await untouched)).toBe('Waited.');
  });

  it.each(['Express', 'Fastify'])('is served by a library on %s', async (platform) => {
    const client = await connect({ url: await desk.host(platform) });
    expect((await client.listTools()).tools).toHaveLength(5);
    expect(textOf(await client.call({ content: 'Hi.' }))).toBe('Hello there.');
    expect(textOf(await client.call({ content: 'Hi.' }, { onprogress: () => undefined }))).toBe('Hello there.');
  });
});

describe('on the wire', () => {
  const accept = 'application/json, text/event-stream';
  const post = (body: unknown, headers: object = {}) =>
    desk.native.post('/mcp', body, { headers: { accept, ...headers } });
  const call = (args: object, _meta?: object) => ({
    jsonrpc: '2.0',
    id: 1,
    method: 'tools/call',
    params: { name: 'orders', arguments: args, _meta },
  });
  const modern = {
    meta: { 'io.modelcontextprotocol/protocolVersion': '2026-07-28', 'io.modelcontextprotocol/clientCapabilities': {} },
    headers: { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': 'orders' },
  };

  it('long integers keep their digits', async () => {
    const id = 9007199254740993n;
    desk.script(`{"id":${id}}`);
    const args = { content: 'Which?', session_id: id, metadata: { id }, output_schema: { type: 'object' } };
    const { structuredContent } = (await post(call(args))).body.result;
    expect(structuredContent).toMatchObject({ session_id: `${id}`, metadata: { id }, structured: { id } });
    expect((await post([call(args)])).text).toContain(`"structured":{"id":"${id}"}`);
  });

  it('a plain call gets the same reply as one that the SDK answers', async () => {
    const body = call({ content: 'Hi.', idempotency_key: randomUUID() }, modern.meta);
    const plain = await post(body, modern.headers);
    const encoded = await post(body, { ...modern.headers, 'mcp-name': `=?base64?${btoa('orders')}?=` });
    expect(plain.body.result).toMatchObject({ resultType: 'complete', isError: false });
    expect(encoded.body).toEqual(plain.body);
  });

  it.each([
    [400, modern.meta, { ...modern.headers, 'mcp-name': 'reader' }],
    [400, modern.meta, { ...modern.headers, 'mcp-method': '' }],
    [400, undefined, modern.headers],
    [400, undefined, { 'mcp-protocol-version': '2019-01-01' }],
    [406, undefined, { accept: 'application/json' }],
  ])('a call whose headers do not fit is a %i, and asks no agent', async (status, meta, headers) => {
    expect(await post(call({ content: 'Hi.' }, meta), headers)).toMatchObject({ status, body: { error: {} } });
    expect(desk.upstream.requests).toEqual([]);
  });

  it('refusals are JSON-RPC errors with their HTTP status', async () => {
    const as = (key: string) => post(call({ content: 'Hi.' }), { authorization: `Bearer ${key}` });
    expect(await as('wrong')).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer' },
      body: { jsonrpc: '2.0' },
    });
    expect(await as(keys.approver)).toMatchObject({ status: 403, body: { error: { data: { error: 'forbidden' } } } });
    expect(await post('{')).toMatchObject({ status: 400, body: { id: null, error: { code: -32700 } } });
    expect(await post(undefined, { 'content-type': 'application/json' })).toMatchObject({ status: 400 });
    expect([(await desk.native.get('/mcp')).status, (await desk.native.delete('/mcp')).status]).toEqual([405, 405]);
  });
});
