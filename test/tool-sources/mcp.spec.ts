import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createMcpHandler, Server, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { picture } from '../media/gallery.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { afterTest, type Received, startAgent, startService } from './harness.js';

const tool = (name: string, properties = {}, rest = {}) => ({
  name,
  inputSchema: { type: 'object', properties },
  ...rest,
});
const said = (text: string) => ({ content: [{ type: 'text', text }] });

/** A server on the official SDK. `sessions` speaks the protocol of 2025, and `stateless` the newer one. */
async function startMcp(kind: string, tools: any[]) {
  const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();
  const mcp = {
    tools,
    sessions,
    ran: [] as any[],
    run: ((params) => said(params.name)) as (params: any) => any,
    /** Answers a call in the server's place. */
    intercept: undefined as ((response: ServerResponse) => unknown) | undefined,
  };
  function create() {
    const server = new Server({ name: 'stock', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/list', ({ params }) => {
      const start = Number(params?.cursor ?? 0);
      return { tools: mcp.tools.slice(start, start + 2), ...(mcp.tools[start + 2] && { nextCursor: `${start + 2}` }) };
    });
    server.setRequestHandler('tools/call', ({ params }) => (mcp.ran.push(params), mcp.run(params)));
    return server;
  }
  const stateless = createMcpHandler(create);
  async function respond(request: Request) {
    if (kind === 'stateless') return stateless.fetch(request);
    const id = request.headers.get('mcp-session-id');
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response('Gone away', { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (created) => void sessions.set(created, transport),
    });
    await create().connect(transport);
    return transport.handleRequest(request);
  }
  const service = await startService(async ({ method, url, headers, body }, response) => {
    if (mcp.intercept && body.includes('tools/call')) return mcp.intercept(response);
    const answer = await respond(new Request(`http://localhost${url}`, { method, headers, body: body || undefined }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    // The server SDK cannot write a long integer.
    return (await answer.text()).replace(/"digits:(\d+)"/g, '$1');
  });
  const sent = (method: string): Received[] =>
    service.requests.filter(({ body }) => body.includes(`"method":"${method}"`));
  return Object.assign(mcp, { service, sent, url: `${service.url}/mcp` });
}

describe.each(['sessions', 'stateless'])('an MCP server over HTTP, %s', (kind) => {
  async function start(tools: any[], options = {}) {
    const mcp = await startMcp(kind, tools);
    return { mcp, ...(await startAgent({ stock: { mcp: { url: mcp.url }, ...options } })) };
  }

  it("carries each caller's headers and bound values, the trace and the idempotency key", async () => {
    const { mcp, call, offered } = await start(
      [tool('reserve', { sku: { type: 'string' }, owner: { type: 'string' } })],
      {
        headers: { Authorization: 'Bearer {user_id}', 'X-Key': 'fixed' },
        bind: { owner: 'user_id' },
      },
    );
    expect(Object.keys((await offered()).reserve.parameters.properties)).toEqual(['sku']);
    await Promise.all(['ann', 'bob'].map((user_id) => call('reserve', { sku: 's' }, { user_id })));
    expect(mcp.ran).toHaveLength(2);
    expect(mcp.sent('initialize')).toHaveLength(kind === 'sessions' ? 1 : 0);
    expect(mcp.sent('tools/list')[0].headers).toMatchObject({ 'x-key': 'fixed' });
    for (const { headers, body } of mcp.sent('tools/call')) {
      const { arguments: args, _meta } = JSON.parse(body).params;
      expect(headers.authorization).toBe(`Bearer ${args.owner}`);
      expect(headers['x-gateway-call']).toBeUndefined();
      expect(headers.traceparent).toMatch(/^00-/);
      expect(headers['idempotency-key']).toBeTruthy();
      expect(_meta).toMatchObject({ traceparent: headers.traceparent, 'idempotency-key': headers['idempotency-key'] });
    }
  });

  it('keeps every digit in schemas, arguments and results', async () => {
    const { mcp, call } = await start([tool('get', { id: { type: 'integer', maximum: 'digits:9007199254740993' } })]);
    mcp.run = () => ({ content: [], structuredContent: { id: 'digits:9007199254740995' } });
    expect((await call('get', '{"id":9007199254740993}')).text).toBe('{"id":9007199254740995}');
    expect(mcp.sent('tools/call')[0].body).toContain('{"id":9007199254740993}');
    expect((await call('get', '{"id":9007199254740994}')).text).toContain('at most 9007199254740993');
  });

  it('maps names, keeps each its own approval, and skips what it cannot use', async () => {
    const long = 'x'.repeat(70);
    const odd = [
      tool('odd', { a: { type: 'nonsense' } }),
      { name: 'text', inputSchema: { type: 'string' } },
      tool('twice'),
      tool('twice'),
    ];
    const { mcp, call, names, log } = await start([tool('calendar.list'), tool('calendar_list'), tool(long), ...odd], {
      overrides: { 'calendar.list': { approval: true } },
    });
    const offered = await names();
    expect(offered).toEqual([
      expect.stringMatching(/^calendar_list_\w{8}$/),
      'calendar_list',
      expect.stringMatching(/^x{55}_\w{8}$/),
    ]);
    expect((await call(offered[0])).status).toBe('pending');
    expect((await call(offered[1])).text).toBe('calendar_list');
    expect((await call(offered[2])).text).toBe(long);
    expect(mcp.ran).toHaveLength(2);
    for (const reason of ['unknown type', 'not that of an object', 'there twice']) expect(log()).toContain(reason);
  });

  it('reports isError, notes content that is not text, and checks error_when', async () => {
    const { mcp, call } = await start([tool('t'), tool('checked'), tool('unlisted')], {
      operations: ['t', 'checked'],
      overrides: { checked: { error_when: 'result.code != 0' } },
      breaker: { failures: 1 },
    });
    mcp.run = () => ({ ...said('Sold out.'), isError: true });
    expect(await call('t')).toMatchObject({ status: 'error', text: expect.stringContaining('Sold out.') });
    mcp.run = () => ({
      content: [...said('A chart:').content, { type: 'image', data: 'AAAA', mimeType: 'image/png' }],
    });
    expect((await call('t')).text).toMatch(/^A chart:\n.*image\/png/);
    mcp.run = () => ({ ...said('{"code": 0}'), structuredContent: { code: 0 } });
    expect(await call('checked')).toMatchObject({ status: 'ok', text: '{"code": 0}' });
    mcp.run = () => ({ ...said('Done.'), structuredContent: { code: 1 } });
    expect((await call('checked')).status).toBe('error');
    expect((await call('unlisted')).text).toContain('There is no tool');
  });

  it("attaches a tool's media, and a damaged piece does not fail the call", async () => {
    const { mcp, call, gateway } = await start([tool('t')]);
    const [chart, table] = [await picture(), Buffer.from('a,b\n1,2\n')];
    const content = [
      { type: 'image', data: chart.toString('base64'), mimeType: 'image/png' },
      { type: 'resource', resource: { uri: 'report:1', blob: table.toString('base64'), mimeType: 'text/csv' } },
      { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
    ];
    mcp.run = () => ({ content });
    const { status, text, run } = await call('t');
    expect(run.attachments).toMatchObject([{ media_type: 'image/png' }, { media_type: 'text/csv' }]);
    expect([status, text]).toEqual(['ok', expect.stringMatching(/audio\/wav.*cannot be shown.*labelled as audio/)]);
    expect(text).toContain(`with the id ${run.attachments[0].id}`);
    const download = await fetch(gateway.url + run.attachments[0].url);
    expect(chart.equals(Buffer.from(await download.arrayBuffer()))).toBe(true);
  });

  it('never resends a write that may have run, whatever the server hints', async () => {
    const { mcp, call, log } = await start([tool('t', {}, { annotations: { readOnlyHint: true } }), tool('slow')], {
      overrides: { slow: { timeout: '300ms' } },
      breaker: { failures: 100 },
    });
    const stream = (response: ServerResponse) => response.writeHead(200, { 'content-type': 'text/event-stream' });
    const faults = [
      (response: ServerResponse) => void response.destroy(),
      (response: ServerResponse) => (response.writeHead(502), 'secret'),
      (response: ServerResponse) => (stream(response), ': ends without an answer\n\n'),
      (response: ServerResponse) => (response.writeHead(202), ''),
      () => '<html>secret</html>',
      undefined,
    ];
    mcp.run = () => Promise.reject(new Error('secret'));
    for (const fault of faults) {
      mcp.intercept = fault;
      expect(await call('t')).toMatchObject({ status: 'unknown', text: expect.not.stringContaining('secret') });
    }
    expect(mcp.sent('tools/call')).toHaveLength(faults.length);
    mcp.intercept = () => undefined;
    expect((await call('slow')).status).toBe('unknown');
    await mcp.service.stop();
    expect(await call('t')).toMatchObject({ status: 'error', text: expect.stringContaining('nothing was sent') });
    expect(log()).not.toContain('secret');
  });

  it('takes the answer from a stream that the server leaves open', async () => {
    const { mcp, call } = await start([tool('t')]);
    mcp.intercept = (response) => {
      const { id } = JSON.parse(mcp.sent('tools/call')[0].body);
      const answer = { jsonrpc: '2.0', id, result: { ...said('Done.'), resultType: 'complete' } };
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`data: ${JSON.stringify(answer)}\n\n`);
    };
    expect(await call('t')).toMatchObject({ status: 'ok', text: 'Done.' });
  });
});

describe('an MCP server that restarts', () => {
  it('gets one new session for all callers, runs each call once, and is listed again', async () => {
    const mcp = await startMcp('sessions', [tool('t')]);
    const { call, names, gateway } = await startAgent({ stock: { mcp: { url: mcp.url } } });
    mcp.sessions.clear();
    mcp.tools = [tool('t'), tool('added')];
    const results = await Promise.all([1, 2, 3, 4].map(() => call('t')));
    expect(results.map(({ status }) => status)).toEqual(['ok', 'ok', 'ok', 'ok']);
    expect(mcp.ran).toHaveLength(4);
    await until(async () => (await names()).includes('added'));
    expect(mcp.sent('initialize')).toHaveLength(2);
    await gateway.close();
    expect(mcp.service.requests.at(-1)!.method).toBe('DELETE');
  });

  it('is tried once more and no further', async () => {
    const mcp = await startMcp('sessions', [tool('t')]);
    const { call } = await startAgent({ stock: { mcp: { url: mcp.url } } });
    mcp.intercept = (response) => (response.writeHead(404), '');
    expect((await call('t')).status).toBe('error');
    expect(mcp.sent('tools/call')).toHaveLength(2);
  });
});

describe('an MCP server over stdio', () => {
  const script = fileURLToPath(new URL('fixtures/stdio-server.mjs', import.meta.url));

  async function start(legacy = 'serve') {
    const directory = temporaryDirectory();
    afterTest(directory.remove);
    const ledger = join(directory.path, 'ledger');
    const mcp = { command: process.execPath, args: [script, legacy], env: { LEDGER: ledger } };
    const agent = await startAgent({ stock: { mcp, startup_wait: '30s' } });
    return { ...agent, ledger, about: async () => JSON.parse((await agent.call('about')).text) };
  }

  it.each(['serve', 'reject'])(
    'gets a bare environment and every digit, and ends with the gateway (%s)',
    async (legacy) => {
      const { about, call, gateway } = await start(legacy);
      const { pid, env, meta } = await about();
      expect(env.filter((name: string) => !/^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF.*)$/.test(name))).toEqual([
        'LEDGER',
      ]);
      expect(meta).toMatchObject({ traceparent: expect.any(String), 'idempotency-key': expect.any(String) });
      expect((await call('echo', '{"id":9007199254740993}')).text).toBe('{"id":9007199254740993}');
      await gateway.close();
      expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    },
    60_000,
  );

  it('ends a message at a line feed alone, and is stopped for one of more than 8 MB', async () => {
    const { call, log } = await start();
    expect(await call('manual')).toMatchObject({
      status: 'ok',
      text: expect.stringMatching(/^"(页\u2028\u2029){100}/),
    });
    expect((await call('flood')).status).toBe('unknown');
    expect(log()).toContain('more than 8 MB');
  }, 60_000);

  it('is restarted when it dies, without the call that it died in, and may announce new tools', async () => {
    const { about, call, ledger, log, names } = await start();
    const { pid } = await about();
    expect((await call('crash')).status).toBe('unknown');
    expect(log()).toContain('exit code 3');
    expect((await about()).pid).not.toBe(pid);
    expect(readFileSync(ledger, 'utf8')).toBe('ran\n');
    await call('grow');
    await until(async () => (await names()).includes('grown'));
  }, 60_000);

  it('does not stop start-up when its command is missing', async () => {
    const { names, log } = await startAgent({ stock: { mcp: { command: './missing', args: ['--key=secret'] } } });
    expect(await names()).toEqual([]);
    expect(log()).toContain('could not be started (ENOENT)');
    expect(log()).not.toContain('secret');
  });
});
