import { randomUUID } from 'node:crypto';
import { createMcpHandler, Server, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import fc from 'fast-check';
import { silent } from '../../src/cli/check/report.js';
import { Service } from '../../src/nacos/service.js';
import { ordersDocument } from '../cli/command.js';
import { until } from '../support/client.js';
import { startAgent, startApi, startService } from '../tool-sources/harness.js';
import { startNacos } from './stand-in.js';

const read = { description: 'Reads.', http: { url: 'nacos://Order-Service/orders?all=1' } };
const write = { description: 'Refunds.', http: { method: 'POST', url: 'nacos://Order-Service' } };

async function setUp<Instance extends { url: string }>(instances: Instance[], tools: object, api = 'v3') {
  const nacos = await startNacos(api);
  const listed = instances.map((instance) => nacos.add('Order-Service', instance));
  const section = { servers: nacos.url, refresh: '20ms', register: false };
  return { nacos, listed, ...(await startAgent(tools, undefined, {}, { nacos: section })) };
}

const services = (count: number) => Promise.all(Array.from({ length: count }, () => startService()));

it.each(['v3', 'v1'])('spreads calls by weight over the instances that take them, with %s', async (api) => {
  const instances = await services(5);
  const { nacos, listed, call } = await setUp(instances, { read }, api);
  [{ weight: 3 }, {}, { healthy: false }, { enabled: false }, { weight: 0 }].forEach((change, index) =>
    Object.assign(listed[index]!, change),
  );
  await nacos.polled();
  for (let count = 0; count < 8; count++) expect((await call('read')).status).toBe('ok');
  expect(instances.map(({ requests }) => requests.length)).toEqual([6, 2, 0, 0, 0]);
  expect(instances[0]!.requests[0]!.url).toBe('/orders?all=1');
  expect(nacos.count('register')).toBe(0);
});

it('gives each instance exactly its share of every round', async () => {
  const weights = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1, maxLength: 8 });
  const property = fc.asyncProperty(weights, async (all) => {
    const instances = () => Promise.resolve(all.map((weight, index) => ({ origin: String(index), weight })));
    const service = new Service('orders', { instances }, 60_000, silent);
    await service.polling.round;
    service.polling.stop();
    const shares = all.flatMap((weight, index) => Array(weight).fill(String(index)));
    expect(shares.map(() => service.pick(() => true)).sort()).toEqual(shares);
  });
  await fc.assert(property, { seed: 1 });
});

it('keeps the last list while Nacos is down, also through a reload', async () => {
  const { nacos, call, log, gateway } = await setUp(await services(1), { read });
  await nacos.polled();
  await nacos.stop();
  await until(() => log().includes('the last list stays in use'));
  await gateway.reload();
  expect((await call('read')).status).toBe('ok');
});

it('skips an instance that refuses the connection, and sends a write once', async () => {
  const instances = await services(2);
  const { call } = await setUp(instances, { write });
  await instances[0]!.stop();
  expect((await call('write')).status).toBe('ok');
  expect(instances[1]!.requests).toMatchObject([{ method: 'POST', url: '/' }]);
  await instances[1]!.stop();
  expect((await call('write')).status).toBe('error');
  await instances[0]!.resume();
  expect((await call('write')).status).toBe('ok');
});

it('never gives a second instance a write that the first may have run', async () => {
  const instances = await services(2);
  for (const instance of instances) instance.handler = (_request, response) => void response.destroy();
  const { call } = await setUp(instances, { write });
  expect((await call('write')).status).toBe('unknown');
  expect(instances.flatMap(({ requests }) => requests)).toHaveLength(1);
});

it('calls a write without an instance an error, also while Nacos has never answered', async () => {
  const { call } = await setUp([], { write });
  expect(await call('write')).toMatchObject({ status: 'error', text: expect.stringContaining('nothing was sent') });
  const hanging = await startService(() => undefined);
  const nacos = { servers: hanging.url, register: false };
  const waiting = await startAgent({ write: { ...write, timeout: '50ms' } }, undefined, {}, { nacos });
  expect((await waiting.call('write')).status).toBe('error');
});

it('holds an approval when the instances change meanwhile', async () => {
  const [before, after] = await services(2);
  const { nacos, call, gateway } = await setUp([before!], { write: { ...write, approval: true } });
  const { run } = await call('write');
  nacos.instances.clear();
  nacos.add('Order-Service', after!);
  await nacos.polled();
  const { data } = await gateway.post(`/approvals/${run.pending[0].id}`, { decision: 'approve' });
  expect([data.tool_calls[0].status, before!.requests.length, after!.requests.length]).toEqual(['ok', 0, 1]);
});

it('spreads the calls of an OpenAPI document that names one instance', async () => {
  const instances = [await startApi({}), await startApi({})];
  for (const one of instances) one.document = { ...ordersDocument(), servers: [{ url: `${one.url}/shop` }] };
  const { call } = await setUp(instances, { erp: { openapi: 'nacos://Order-Service/v3/api-docs' } });
  await call('listOrders');
  await call('listOrders');
  expect(instances.map(({ calls }) => calls.map(({ url }) => url))).toEqual([['/shop/orders'], ['/shop/orders']]);
});

it.each([
  [read, 'needs the section "nacos"'],
  [{ ...read, http: { url: 'nacos://orders:8080/x' } }, 'no port'],
])('refuses an address that cannot be resolved', async (tool, message) => {
  await expect(startAgent({ tool })).rejects.toThrow(message);
});

describe('MCP', () => {
  /** Its one tool answers with the server's name. */
  async function startMcp(name: string, withSessions: boolean) {
    function create() {
      const server = new Server({ name, version: '1' }, { capabilities: { tools: {} } });
      server.setRequestHandler('tools/list', () => ({ tools: [{ name: 'who', inputSchema: { type: 'object' } }] }));
      server.setRequestHandler('tools/call', () => ({ content: [{ type: 'text', text: name }] }));
      return server;
    }
    const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();
    async function respond(request: Request) {
      if (!withSessions) return createMcpHandler(create).fetch(request);
      const id = request.headers.get('mcp-session-id');
      if (id) return sessions.get(id)?.handleRequest(request) ?? new Response('Unknown', { status: 404 });
      const transport = new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (created) => void sessions.set(created, transport),
      });
      await create().connect(transport);
      return transport.handleRequest(request);
    }
    const service = await startService(async ({ method, headers, body }, response) => {
      const answer = await respond(new Request('http://localhost/mcp', { method, headers, body: body || undefined }));
      response.writeHead(answer.status, Object.fromEntries(answer.headers));
      return answer.text();
    });
    return { ...service, sessions };
  }

  async function start(withSessions: boolean) {
    const instances = [await startMcp('0', withSessions), await startMcp('1', withSessions)];
    const setup = await setUp(instances, { stock: { mcp: { url: 'nacos://Order-Service/mcp' }, startup_wait: '30s' } });
    return { ...setup, instances, who: async () => Number((await setup.call('who')).text) };
  }

  it.each(['stops', 'leaves the list'])('keeps a session on its instance until that %s', async (fate) => {
    const { nacos, listed, instances, who } = await start(true);
    const home = await who();
    expect([await who(), await who(), instances[1 - home]!.sessions.size]).toEqual([home, home, 0]);
    if (fate === 'stops') await instances[home]!.stop();
    else listed[home]!.healthy = false;
    await nacos.polled();
    expect(await who()).toBe(1 - home);
    expect(
      instances.flatMap(({ requests }) => requests).filter(({ body }) => body.includes('tools/call')),
    ).toHaveLength(4);
  });

  it('spreads the calls of a server without sessions', async () => {
    const { who } = await start(false);
    expect([await who(), await who()].sort()).toEqual([0, 1]);
  });
});
