import { until } from '../support/client.js';
import { startAgent, startApi, startService } from '../tool-sources/harness.js';
import { hasten, letters, named, nested } from './support.js';

const mebibyte = 2 ** 20;
const documentOf = (paths: object, schemas = {}) => ({ openapi: '3.0.0', paths, components: { schemas } });
const posting = (schema: object, more = {}) => ({
  '/x': { post: { operationId: 'x', requestBody: { content: { 'application/json': { schema } } }, ...more } },
});
const deepSchema = (levels: number): object =>
  levels ? { type: 'object', properties: { a: deepSchema(levels - 1) } } : {};

/** Resolves when the log has this text. The source is asked for nothing more. */
async function expectLogged(source: object, message: string) {
  const { log, names } = await startAgent({ source: { startup_wait: '50s', ...source } });
  await until(() => log().includes(message), 5000).catch(() => expect(log()).toContain(message));
  expect(await names()).toEqual([]);
}

describe('an OpenAPI source', () => {
  const taking = (properties: object) => documentOf(posting({ type: 'object', properties }));
  const references = named(65, (index) => ({ $ref: `#/components/schemas/n${index + 1}` }));

  it.each([
    ['more than 2000 tools', documentOf(named(2001, () => ({ get: {} }), '/'))],
    ['longer than 131072 characters', taking({ a: { type: 'string', enum: [letters(131_072)] } })],
    ['more than 5000 parts', taking(named(5001, () => ({ type: 'string' })))],
    ['200 levels', documentOf(posting(deepSchema(201)))],
    ['points at itself', documentOf(posting({}, { parameters: [references.n0] }), { ...references, n65: {} })],
    ['at most 2 MB', 'openapi: 3.0.0\n#'.padEnd(2 * mebibyte + 1, 'a')],
  ])('gives no tool, and logs "%s"', async (message, document) => {
    const { openapi } = await startApi(document);
    await expectLogged({ openapi, ...(!message.includes('2000') && { operations: ['x'] }) }, message);
  });

  it('has a description cut at 4096 characters', async () => {
    const { openapi } = await startApi(documentOf({ '/x': { get: { operationId: 'x', description: letters(4097) } } }));
    const { offered } = await startAgent({ erp: { openapi, startup_wait: '50s' } });
    expect((await offered()).x.description).toBe(letters(4096));
  });

  it('has 30 s to load', async () => {
    const silent = await startService(() => undefined);
    hasten(30_000);
    await expectLogged({ openapi: silent.url }, 'did not answer within 30s');
  });
});

describe('an MCP source', () => {
  const lookUp = { name: 'look_up', inputSchema: { type: 'object' } };
  const handshake = {
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'a', version: '1' },
  };

  async function serving(results: Record<string, (params: any) => object>) {
    const { url } = await startService(({ body }, response) => {
      const { id, method, params } = JSON.parse(body || '{}');
      if (id === undefined) return ((response.statusCode = body ? 202 : 405), '');
      const result = method === 'initialize' ? handshake : results[method]?.(params);
      response.setHeader('content-type', 'application/json');
      return { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'Unknown.' } }) };
    });
    return { mcp: { url }, startup_wait: '50s' };
  }

  it('may list its tools in 100 pages, and no more', async () => {
    const listing = (pages: number) =>
      serving({
        'tools/list': ({ cursor = 1 } = {}) =>
          Number(cursor) < pages ? { tools: [], nextCursor: `${Number(cursor) + 1}` } : { tools: [lookUp] },
      });
    expect(await (await startAgent({ stock: await listing(100) })).names()).toEqual(['look_up']);
    await expectLogged(await listing(101), 'more than 100 pages');
  });

  it('fails a call whose reply is past 8 MiB', async () => {
    const stock = await serving({
      'tools/list': () => ({ tools: [{ ...lookUp, annotations: { readOnlyHint: true } }] }),
      'tools/call': () => ({ content: [{ type: 'text', text: letters(8 * mebibyte) }] }),
    });
    const { status, text } = await (await startAgent({ stock: { ...stock, effect: 'read' } })).call('look_up');
    expect([status, text.length < 1000]).toEqual(['error', true]);
  });
});

describe('an A2A source', () => {
  const card = {
    name: 'Billing',
    version: '1',
    capabilities: {},
    supportedInterfaces: [{ url: '/rpc', protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  };

  async function serving(cardBytes: number, answer = '') {
    const { url } = await startService(({ method, body }) => {
      if (method === 'GET') return JSON.stringify(card).padEnd(cardBytes);
      const message = { messageId: 'a', role: 'ROLE_AGENT', parts: [{ text: answer }] };
      return { jsonrpc: '2.0', id: JSON.parse(body).id, result: { message } };
    });
    return { a2a: { url }, startup_wait: '50s', effect: 'read' };
  }

  it('may have a card of 1 MiB, and no more', async () => {
    expect(await (await startAgent({ billing: await serving(mebibyte) })).names()).toEqual(['billing']);
    expect(await (await startAgent({ billing: await serving(mebibyte + 1) })).names()).toEqual([]);
  });

  it('fails a call whose reply is past 8 MiB', async () => {
    const ask = async (length: number) =>
      (await (await startAgent({ billing: await serving(0, letters(length)) })).call('billing', { message: 'Paid?' }))
        .status;
    expect([await ask(100), await ask(8 * mebibyte)]).toEqual(['ok', 'error']);
  });
});

describe('a call', () => {
  it.each([
    ['execute_python', 'code', 100_000, undefined],
    ['generate_image', 'prompt', 32_000, { model: 'm' }],
    ['text_to_speech', 'text', 4096, { model: 'm', voice: 'v' }],
  ])('of %s is refused with a %s past %d characters', async (builtin, field, most, service) => {
    const { url, requests } = await startService();
    const { call } = await startAgent({ it: { builtin, service: service && { ...service, base_url: url } } });
    const { status, text } = await call('it', { [field]: letters(most + 1) });
    expect([status, text, requests]).toEqual(['error', expect.stringContaining(`${most}`), []]);
  });

  it('may have arguments 64 levels deep, and no more', async () => {
    const { url } = await startService();
    const parameters = { type: 'object', additionalProperties: true };
    const { call } = await startAgent({ save: { description: 'Saves.', parameters, http: { method: 'POST', url } } });
    expect((await call('save', nested(64))).status).toBe('ok');
    expect((await call('save', nested(65))).text).toContain('more than 64 levels');
  });

  it('shows the model 4 KiB of a refusal', async () => {
    const { url } = await startService((_request, response) => ((response.statusCode = 400), letters(4097)));
    const { call } = await startAgent({ read: { description: 'Reads.', http: { url } } });
    const { text } = await call('read');
    expect([text.includes(letters(3900)), text.includes(letters(4097))]).toEqual([true, false]);
  });
});
