import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { Problems } from '../config/problems.js';
import { loadSettings } from '../config/settings.js';
import { createLogger } from '../observability/logger.js';
import { executeTool } from './execute.js';
import { Toolbox } from './toolbox.js';

const context: any = {
  tenant: 'acme',
  userId: 'ann',
  sessionId: 's',
  metadata: { shop: { id: 9007199254740993n } },
  idempotencyKey: 'key-1',
  traceHeaders: { traceparent: '00-1-2-01' },
};
const directory = mkdtempSync(join(tmpdir(), 'tools-'));
const toolboxes: Toolbox[] = [];
let received: any[];
let answer: (response: any) => void;
let origin: string;

const server = createServer(async (request, response) => {
  const { method, url, headers, socket } = request;
  received.push({ method, url, headers, socket, body: await readText(request) });
  answer(response);
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${(server.address() as any).port}`;
});
beforeEach(() => {
  received = [];
  answer = (response) => response.end('{}');
});
afterAll(async () => {
  await Promise.all(toolboxes.map((toolbox) => toolbox.close()));
  server.close().closeAllConnections();
  rmSync(directory, { recursive: true });
});

async function load({ method = 'POST', url = `${origin}/`, headers, properties = {}, ...rest }: any = {}) {
  const backend = rest.module ? {} : { http: { method, url, headers } };
  const tools = { t: { description: 'd', parameters: { type: 'object', properties }, ...backend, ...rest } };
  const problems = new Problems();
  const settings = loadSettings({ env: {}, config: { tools }, requireModel: false });
  const toolbox = await Toolbox.load(settings, problems, createLogger('silent'));
  toolboxes.push(toolbox);
  problems.throwIfAny();
  return toolbox.get('t')[0];
}

function call(tool, text = '{}', caller = context) {
  return executeTool(tool, tool.prepare(text, caller), caller, {
    signal: new AbortController().signal,
    maxResultBytes: 10_000,
  });
}

describe('a request', () => {
  it('of a GET has its arguments in the path and query, and no idempotency key', async () => {
    const tool = await load({
      method: 'get',
      url: `${origin}/orders/{id}?v=1`,
      headers: { 'X-User': 'user {user_id}' },
      properties: { id: {}, tags: {}, none: {} },
      bind: { shop: 'metadata.shop.id' },
    });
    await call(tool, '{"id":"a/b?c","tags":["x y","&"],"none":null}');
    expect(tool.effect).toBe('read');
    expect(received).toMatchObject([{ url: '/orders/a%2Fb%3Fc?v=1&tags=x%20y&tags=%26&shop=9007199254740993' }]);
    expect(received[0].headers).toMatchObject({ 'x-user': 'user ann', traceparent: '00-1-2-01' });
    expect(received[0].headers).not.toHaveProperty('idempotency-key');
  });

  it('of a POST has a JSON body and an idempotency key, and numbers keep their digits both ways', async () => {
    const reply = '{"id":9007199254740993,"total":0.10000000000000000001,"paid":1.50}';
    answer = (response) => response.setHeader('content-type', 'application/json').end(reply);
    const tool = await load({
      properties: { id: { type: 'integer', format: 'int64' } },
      bind: { customer: 'user_id' },
    });
    expect(await call(tool, '{"id":9007199254740993}')).toEqual({ status: 'ok', text: reply });
    expect(received).toMatchObject([
      {
        body: '{"id":9007199254740993,"customer":"ann"}',
        headers: { 'idempotency-key': 'key-1', 'content-type': 'application/json' },
      },
    ]);
  });

  it.each(['a\r\nX-Admin: 1', '张三', ' ann ', '%41'])(
    'carries the user %j in one header, reversibly',
    async (userId) => {
      await call(await load({ headers: { 'X-User': '{user_id}' } }), '{}', { ...context, userId });
      expect(decodeURIComponent(received[0].headers['x-user'])).toBe(userId);
    },
  );

  it('has a target that follows the address and hides its secrets', async () => {
    const [one, other] = [await load({ url: `${origin}/hunter2?k=hunter2` }), await load({ url: `${origin}/b` })];
    expect(one.target).not.toContain('hunter2');
    expect(one.target).not.toBe(other.target);
  });
});

describe('a reply', () => {
  const json = { 'content-type': 'application/json' };

  it.each<any>([
    ['a 409', 'error', (response) => response.writeHead(409).end()],
    ['a 400 that breaks off', 'error', (response) => response.writeHead(400).write('a', () => response.destroy())],
    ['a 307', 'error', (response) => response.writeHead(307, { location: '/next' }).end()],
    ['a 303', 'unknown', (response) => response.writeHead(303, { location: '/next' }).end()],
    ['a 503', 'unknown', (response) => response.writeHead(503).end('hunter2')],
    ['a reset', 'unknown', (response) => response.socket.resetAndDestroy()],
    ['no HTTP', 'unknown', (response) => response.socket.end('hunter2')],
    ['a 200 that breaks off', 'unknown', (response) => response.write('a', () => response.destroy())],
    ['half a JSON document', 'unknown', (response) => response.writeHead(200, json).end('{"a":')],
    ['bytes that are no text', 'unknown', (response) => response.end(Buffer.alloc(4))],
    ['a 401 that quotes the key', 'error', (response) => response.writeHead(401).end('hunter2')],
    ['a 204', 'ok', (response) => response.writeHead(204).end()],
  ])('of %s makes a write %s, sent once and with no secret shown', async (_name, status, respond) => {
    answer = respond;
    const outcome = await call(
      await load({ url: `${origin}/{id}?key=hunter2`, properties: { id: {} } }),
      '{"id":"hunter2"}',
    );
    expect(outcome.status).toBe(status);
    expect(received).toHaveLength(1);
    expect(inspect(outcome, { depth: 9 })).not.toContain('hunter2');
  });

  it('that never comes makes a write unknown', async () => {
    answer = () => undefined;
    expect((await call(await load({ timeout: '500ms' }))).status).toBe('unknown');
  });

  it('is an error when the connection is refused', async () => {
    const closed = createServer();
    await once(closed.listen(0, '127.0.0.1'), 'listening');
    const tool = await load({ url: `http://127.0.0.1:${(closed.address() as any).port}/` });
    await once(closed.close(), 'close');
    expect(await call(tool)).toMatchObject({ status: 'error', cause: { code: 'ECONNREFUSED' } });
  });

  it('does not suffer from a service that drops kept connections', async () => {
    answer = (response) =>
      received.filter(({ socket }) => socket === response.socket).length > 1
        ? response.destroy()
        : response.end('fine');
    for (const tool of [await load({ method: 'GET' }), await load()]) {
      for (let count = 0; count < 4; count++) expect(await call(tool)).toEqual({ status: 'ok', text: 'fine' });
    }
    expect(received.filter(({ method }) => method === 'GET').length).toBeGreaterThan(4);
    expect(received.filter(({ method }) => method === 'POST')).toHaveLength(4);
  });

  it.each([
    [200, 10_200],
    [422, 4300],
  ])('of %i without end is read only so far', async (status, maxLength) => {
    answer = (response) => {
      const write = () => response.write('x'.repeat(100_000));
      response.writeHead(status).on('drain', write);
      write();
    };
    const { text } = await call(await load());
    expect(text).toMatch(/xxx\n\[Cut here/);
    expect(text.length).toBeLessThan(maxLength);
  });

  it.each([
    ['text/plain; charset=GBK', 'd6d0cec4', '中文'],
    ['text/plain;charset="ISO-8859-1"', '80e9', '€é'],
    ['application/json', 'efbbbf7b7d', '{}'],
  ])('is decoded as %s', async (type, hex, text) => {
    answer = (response) => response.setHeader('content-type', type).end(Buffer.from(hex, 'hex'));
    expect(await call(await load())).toEqual({ status: 'ok', text });
  });

  it.each([
    ['{"code":0}', 'ok'],
    ['{"code":7,"message":"No stock"}', 'error'],
    ['<html>Sign in</html>', 'unknown'],
  ])('of %s is %s under error_when', async (body, status) => {
    answer = (response) => response.end(body);
    expect(await call(await load({ error_when: 'result.code != 0' }))).toMatchObject({
      status,
      text: expect.stringContaining(body),
    });
  });
});

describe('arguments', () => {
  it('that are bound are hidden, required of the caller, and beyond the model', async () => {
    const parameters = { properties: { customer_id: {} }, required: ['customer_id'], additionalProperties: true };
    const tool = await load({ parameters, bind: { customer_id: 'user_id' }, headers: { zone: '{time_zone}' } });
    expect(JSON.stringify(tool.parameters)).not.toContain('customer');
    expect(tool.prepare('{"other":1}', context)).toEqual({ other: 1, customer_id: 'ann' });
    for (const name of ['customer_id', 'CustomerId', 'customer_id[0]']) {
      expect(() => tool.prepare(`{"${name}":"bob"}`, context)).toThrow('not a parameter');
    }
    expect(() => tool.checkCaller({ ...context, userId: undefined })).toThrow('needs user_id');
    expect(() => tool.checkCaller(context)).toThrow(expect.objectContaining({ error: 'missing_caller_value' }));
  });

  it.each([
    ['{"ids":[9007199254740992,9007199254740993],"low":9007199254740993,"one":9007199254740993}', undefined],
    ['{"ids":[9007199254740993,9007199254740993]}', 'ids must have unique items'],
    ['{"low":9007199254740992}', 'low must be at least 9007199254740993'],
    ['{"one":9007199254740992}', 'one must be one of ["a",9007199254740993]'],
    ['{"admin":true}', 'admin is not a parameter'],
    ['{"__proto__":{"a":1}}', '__proto__ is not a parameter'],
    ['{"lines":[{"sku":1,"price":0}]}', 'lines.0.price is not a parameter'],
    ['{"free":{"any":1}}', undefined],
    ['{"free":{"any":1e999}}', 'too large'],
  ])('%s are checked exactly', async (text, message) => {
    const tool = await load({
      properties: {
        ids: { type: 'array', items: { type: 'integer' }, uniqueItems: true },
        low: { type: 'integer', minimum: 9007199254740993n },
        one: { enum: ['a', 9007199254740993n] },
        lines: { items: { properties: { sku: {} } } },
        free: { type: 'object' },
      },
    });
    if (message) expect(() => tool.prepare(text, context)).toThrow(message);
    else expect(Object.keys(tool.prepare(text, context))).toEqual(Object.keys(JSON.parse(text)));
  });

  it.each([
    ['args.amount > 500', '{"amount":500}', false],
    ['args.amount > 500', '{"amount":500.01}', true],
    ['args.amount > 500', '{}', true],
    ['args.amount > 500', '{"amount":"1"}', true],
    ['args.amount', '{"amount":0}', true],
    ['args.amount * 2 > 500', '{"amount":249.5}', false],
    ['args.amount == 9007199254740993', '{"amount":9007199254740995}', false],
    ['args.amount == 9007199254740993', '{"amount":9007199254740993}', true],
    ['args.amount.exists(one, one > 5) || caller.tenant != "acme"', '{"amount":[1,2]}', false],
    ['TRUE', '{}', true],
  ])('need approval under %s for %s: %s', async (approval, text, needed) => {
    const tool = await load({ approval, properties: { amount: {} } });
    expect(tool.needsApproval(tool.prepare(text, context), context)).toBe(needed);
  });
});

describe('loading', () => {
  it.each([
    [{ bind: { who: 'user_id' } }, '{}'],
    [{ parameters: { additionalProperties: true } }, '{"who":"ann"}'],
  ])('lets a condition read an undeclared argument under %j', async (entry, text) => {
    const tool = await load({ ...entry, approval: 'args.who != "ann"' });
    expect(tool.needsApproval(tool.prepare(text, context), context)).toBe(false);
  });

  it('takes a schema that refers to itself', async () => {
    const tool = await load({ properties: { n: { type: 'number' }, child: { $ref: '#' } } });
    expect(tool.prepare('{"child":{"n":1}}', context)).toEqual({ child: { n: 1 } });
    expect(() => tool.prepare('{"child":{"n":"1"}}', context)).toThrow('child.n must be number');
  });

  it('runs a module with its arguments and context', async () => {
    const module = join(directory, 'tool #1.mjs');
    writeFileSync(module, 'export default async ({ n }, { userId }) => ({ n, userId });');
    const tool = await load({ module, properties: { n: {} }, error_when: 'result.n < 0' });
    expect(await call(tool, '{"n":1}')).toEqual({ status: 'ok', text: '{"n":1,"userId":"ann"}' });
    expect((await call(tool, '{"n":-1}')).status).toBe('error');
  });

  it.each([
    [{ properties: { a: { type: 'text' } } }, 'parameters: Not a usable JSON Schema'],
    [{ properties: { a: { maxLenght: 3 } } }, 'maxLenght'],
    [{ properties: { a: { maximum: 'ten' } } }, 'maximum'],
    [{ parameters: { properties: { order: {} }, required: ['ordr'] } }, 'Did you mean "order"'],
    [{ parameters: { type: 'array' } }, 'type: object'],
    [{ bind: { a: 'userId' } }, 'Did you mean "user_id"'],
    [{ headers: { a: '{order_id}' } }, 'names a value of the caller'],
    [{ headers: { a: 'one\ntwo' } }, 'printable ASCII'],
    [{ headers: { 'Idempotency-Key': 'a' } }, 'sets this header itself'],
    [{ url: 'http://{host}/a' }, 'host'],
    [{ url: '{base}/a' }, 'whole address'],
    [{ approval: 'args.amount >' }, 'Not a valid CEL'],
    [{ error_when: 'result.text.startswith("E")' }, 'no function "startswith". Did you mean "startsWith"'],
    [{ approval: 'amount > 5' }, 'cannot see "amount"'],
    [
      { approval: 'has(args.amout) && args.amout > 5', properties: { amount: {} } },
      'args.amout. Did you mean "amount"',
    ],
    [{ approval: 'has(caller.userId)' }, 'caller.userId. Did you mean "user_id"'],
    [{ module: './absent.mjs' }, 'does not exist'],
  ])('refuses %j', (entry, message) => expect(load(entry)).rejects.toThrow(message));
});
