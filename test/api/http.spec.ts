import { gzipSync } from 'node:zlib';
import { jest } from '@jest/globals';
import { Ajv } from 'ajv';
import { request } from 'undici';
import type { ErrorName } from '../../src/core/errors.js';
import { type Answer, type Client, streamedText, until } from '../support/client.js';
import { embeddedStore } from '../support/stores.js';
import { chunk, openStream } from '../support/upstream.js';
import { expectError, hang, hold, lookUp, messagesOf, newSession, sessionPath, useShop } from './shop.js';

const shop = useShop(embeddedStore, { classifier: { internal: true }, plain: { tools: [], description: 'Chats.' } });
const hello = { content: 'Hello.' };
const typed = (type: string) => ({ headers: { 'content-type': type } });

describe('the envelope', () => {
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
  const headers = { traceparent: `00-${traceId}-00f067aa0ba902b7-01` };

  it("continues the caller's trace, through to tools and into errors", async () => {
    shop.script(lookUp(), 'It has shipped.');
    for (const body of [hello, {}, '{']) {
      const answer = await shop.gateway.query(body, { headers });
      expect([answer.body.trace_id, answer.headers['x-trace-id']]).toEqual([traceId, traceId]);
      expect(answer.headers['content-type']).toBe('application/json; charset=utf-8');
    }
    expect(shop.calls[0]!.headers.traceparent).toMatch(new RegExp(`^00-${traceId}-[0-9a-f]{16}-01$`));
  });

  it('starts a new trace when traceparent is absent or malformed', async () => {
    const ids = new Set();
    for (const traceparent of ['', '', 'nonsense', `00-${'0'.repeat(32)}-00f067aa0ba902b7-01`]) {
      const { body, headers } = await shop.gateway.get('/agents', { headers: { traceparent } });
      expect(body.trace_id).toMatch(/^(?!0+$)[0-9a-f]{32}$/);
      expect(headers['x-error']).toBeUndefined();
      ids.add(body.trace_id);
    }
    expect(ids.size).toBe(4);
  });

  it.each([
    ['GET', '/nowhere', 'not_found'],
    ['GET', '/agent/query', 'not_found'],
    ['PATCH', '/sessions/1', 'not_found'],
    ['GET', '/sessions/%E5%8D/messages', 'invalid_request'],
    ['GET', '/sessions/unknown/messages', 'session_not_found'],
    ['GET', '/runs/unknown', 'run_not_found'],
  ] as const)('wraps the refusal of %s %s', async (method, path, error) => {
    const answer = await shop.gateway.call(method, path);
    expectError(answer, error);
    expect(answer.data).toBeNull();
  });

  it('logs where a request was refused, and nothing that it said', async () => {
    const { body } = await shop.gateway.post('/agent/query?user_id=ann', '{"content": private words');
    const line = shop.gateway.logs.find(({ trace_id }) => trace_id === body.trace_id);
    expect(line).toMatchObject({ method: 'POST', path: '/agent/query', status: 400, error: 'invalid_json' });
    expect(JSON.stringify(line)).not.toMatch(/private|ann/);
  });

  it('wraps the refusal of headers that are too large', async () => {
    const { status, body, headers } = await shop.gateway.get('/agents', { headers: { cookie: 'a'.repeat(17_000) } });
    expect(body).toMatchObject({ message: expect.stringMatching(/header/i), trace_id: expect.any(String), data: null });
    expect([Math.floor(body.code / 100), headers['x-error']]).toEqual([status, body.error]);
  });
});

describe('the service', () => {
  it('lists the agents that callers may ask', async () => {
    expect((await shop.gateway.get('/agents')).data.items).toEqual([
      { name: 'orders', description: 'Answers about orders.', tools: ['get_order'], default: true },
      { name: 'plain', description: 'Chats.', tools: [], default: false },
    ]);
    expect((await shop.gateway.query({ ...hello, agent: 'plain' })).data.agent).toBe('plain');
  });

  it('is live and ready without asking the model', async () => {
    for (const path of ['/health/live', '/health/ready']) {
      expect(await shop.gateway.get(path)).toMatchObject({ status: 200, body: { code: 0, data: { status: 'ok' } } });
    }
    expect(shop.upstream.requests).toEqual([]);
  });

  it('keeps idle connections for 65 s, or as long as it is told', async () => {
    const patient = await shop.start({ env: { KEEP_ALIVE_TIMEOUT: '620s' } });
    expect((await shop.gateway.query(hello)).headers['keep-alive']).toBe('timeout=65');
    expect((await patient.query(hello)).headers['keep-alive']).toBe('timeout=620');
  });
});

describe('a bad request is refused by its cause, and leaves the session as it was', () => {
  const session_id = newSession();
  const valid = { session_id, content: 'Hello.' };
  const withField = (json: string) => `{"session_id":"${session_id}","content":"Hello.",${json}}`;
  const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;
  const long = '"user_id":9007199254740993';
  const gbk = Buffer.concat([Buffer.from('{"content":"'), Buffer.from('d6d0cec4', 'hex'), Buffer.from('"}')]);
  let history: unknown;
  beforeAll(async () => {
    await shop.gateway.query(valid);
    history = await messagesOf(shop.gateway, session_id);
  });

  const cases: [string, unknown, ErrorName, RegExp, Record<string, string>?][] = [
    ['JSON that is cut off', JSON.stringify(valid).slice(0, -2), 'invalid_json', /JSON/],
    ['JSON with a trailing comma', withField(''), 'invalid_json', /JSON/],
    ['no body', '', 'invalid_request', /JSON object/],
    ['null', 'null', 'invalid_request', /JSON object/],
    ['a list', [valid], 'invalid_request', /JSON object/],
    ['JSON encoded twice', JSON.stringify(JSON.stringify(valid)), 'invalid_request', /JSON object/],
    ['no content', { session_id }, 'invalid_request', /content/],
    ['null content', { session_id, content: null }, 'invalid_request', /content/],
    ['blank content', { session_id, content: ' \n\u3000' }, 'invalid_request', /content/],
    ['a number as content', { session_id, content: 1 }, 'invalid_request', /content/],
    ['a list as content', { session_id, content: ['Hello.'] }, 'invalid_request', /content/],
    ['an empty session id', { ...valid, session_id: '' }, 'invalid_request', /session_id/],
    ['a session id of 257 characters', { ...valid, session_id: 'a'.repeat(257) }, 'invalid_request', /session_id.*256/],
    ['a fraction as session id', { ...valid, session_id: 1.5 }, 'invalid_request', /session_id/],
    ['an object as user id', { ...valid, user_id: { id: 1 } }, 'invalid_request', /user_id/],
    ['two different users', { ...valid, user_id: 'ann' }, 'invalid_request', /X-User-Id/, { 'x-user-id': 'bob' }],
    ['an unknown time zone', { ...valid, time_zone: 'Mars/Olympus' }, 'invalid_request', /time_zone/],
    ['text as wait_seconds', { ...valid, wait_seconds: 'soon' }, 'invalid_request', /wait_seconds/],
    ['negative wait_seconds', { ...valid, wait_seconds: -1 }, 'invalid_request', /wait_seconds/],
    ['text as supersede', { ...valid, supersede: 'false' }, 'invalid_request', /supersede/],
    ['a list as metadata', { ...valid, metadata: [] }, 'invalid_request', /metadata/],
    ['too much metadata', { ...valid, metadata: { a: 'a'.repeat(20_000) } }, 'invalid_request', /metadata.*16384/],
    ['an unknown field', { ...valid, message: 'Hello.' }, 'invalid_request', /"message"/],
    ['a camelCase field', { ...hello, sessionId: session_id }, 'invalid_request', /"sessionId".*"session_id"/],
    ['a field named constructor', withField('"constructor":{}'), 'invalid_request', /constructor/],
    ['a field named __proto__', withField('"__proto__":{"agent":"plain"}'), 'invalid_request', /__proto__/],
    [
      'the same beside a long integer',
      withField(`${long},"__proto__":{"agent":"plain"}`),
      'invalid_request',
      /__proto__/,
    ],
    ['an unknown agent', { ...valid, agent: 'nobody' }, 'agent_not_found', /nobody/],
    ['an internal agent', { ...valid, agent: 'classifier' }, 'agent_not_found', /classifier/],
    ['deep nesting', withField(`"metadata":${nested(100_000)}`), 'invalid_request', /nested/],
    [
      'deep nesting beside a long integer',
      withField(`${long},"metadata":${nested(100_000)}`),
      'invalid_json',
      /nested/,
    ],
    ['GBK that claims to be UTF-8', gbk, 'invalid_json', /UTF-8/],
    [
      'a form',
      'content=Hello',
      'unsupported_media_type',
      /application\/json/,
      typed('application/x-www-form-urlencoded').headers,
    ],
    ['plain text', valid, 'unsupported_media_type', /application\/json/, typed('text/plain').headers],
    ['a malformed content type', valid, 'unsupported_media_type', /application\/json/, typed('json').headers],
    ['an unknown charset', valid, 'unsupported_media_type', /UTF-8/, typed('application/json; charset=none').headers],
  ];

  it.each(cases.map(([name, ...rest]) => ({ name, rest })))(
    '$name',
    async ({ rest: [body, error, cause, headers] }) => {
      for (const path of ['/agent/query', '/agent/stream']) {
        expectError(await shop.gateway.post(path, body, { headers }), error, cause);
      }
      expect(shop.upstream.requests).toEqual([]);
      expect(await messagesOf(shop.gateway, session_id)).toEqual(history);
    },
  );

  it('a body over 4 MiB', async () => {
    const answer = await shop.gateway.query({ session_id, content: 'a'.repeat(4 * 1024 * 1024) });
    expectError(answer, 'body_too_large', /4194304/);
    expect(await messagesOf(shop.gateway, session_id)).toEqual(history);
  });

  it.each(['limit=0', 'limit=1001', 'limit=1.5', 'limit=ten', 'limit=1&limit=2', 'cursor=nonsense', 'userId=ann'])(
    'the query string %s',
    async (query) => {
      const answer = await shop.gateway.get(`${sessionPath(session_id)}/messages?${query}`);
      expectError(answer, 'invalid_request', new RegExp(query.split('=')[0]!));
    },
  );

  describe('but what clients really send is understood', () => {
    it('null for every optional field', async () => {
      const fields = 'session_id agent user_id time_zone metadata attachments output_schema wait_seconds supersede';
      const { data } = await shop.gateway.query({
        ...hello,
        ...Object.fromEntries(fields.split(' ').map((name) => [name, null])),
      });
      expect(data).toMatchObject({
        status: 'completed',
        agent: 'orders',
        session_id: expect.any(String),
        metadata: {},
      });
    });

    it.each([
      ['a byte order mark and CRLF', Buffer.from('\uFEFF{\r\n"content":"中文"\r\n}\r\n'), 'application/json'],
      ['a content type in another case', Buffer.from('{"content":"中文"}'), 'Application/JSON;charset="UTF-8"'],
      ['GBK that says so', gbk, 'application/json; charset=GBK'],
    ])('%s', async (_name, body, type) => {
      const { data } = await shop.gateway.query(body, typed(type));
      expect((await messagesOf(shop.gateway, data.session_id))[0].content).toBe('中文');
    });

    it('a compressed body, or else the refusal names the compression', async () => {
      const { body } = await shop.gateway.query(gzipSync(JSON.stringify(hello)), {
        headers: { 'content-encoding': 'gzip' },
      });
      expect(body.message).toMatch(/^ok$|gzip|Content-Encoding/);
    });

    it.each(['application/x-www-form-urlencoded', 'application/json'])('an empty body labelled %s', async (type) => {
      const { run_id, session_id } = (await shop.gateway.query(hello)).data;
      expect((await shop.gateway.post(`/runs/${run_id}/cancel`, '', typed(type))).status).toBe(200);
      expect((await shop.gateway.delete(sessionPath(session_id), typed(type))).status).toBe(200);
    });

    it.each([
      '{"__proto__":{"admin":true},"constructor":1}',
      '{"__proto__":{"admin":true},"id":9007199254740993}',
      '{"flags":{"isLosslessNumber":true},"id":9007199254740993}',
    ])('the metadata %s', async (metadata) => {
      const { text } = await shop.gateway.query(
        `{"content":"Hello.","metadata":${metadata}}`,
        typed('application/json'),
      );
      expect(text).toContain(`"metadata":${metadata}`);
      expect(({} as any).admin).toBeUndefined();
    });
  });
});

describe('an event stream', () => {
  async function rawStream() {
    const { body } = await request(`${shop.gateway.url}/agent/stream`, {
      method: 'POST',
      body: JSON.stringify(hello),
      ...typed('application/json'),
    });
    const stream = { text: '', done: new Promise((resolve) => body.on('close', resolve)) };
    body.setEncoding('utf8').on('data', (text) => (stream.text += text));
    return stream;
  }

  it('tells proxies not to hold it back, and sends text as it comes', async () => {
    const model = hang((response) => openStream(response, chunk({ content: 'Early' })));
    shop.script(model);
    const stream = await shop.gateway.stream('/agent/stream', hello, { headers: { 'accept-encoding': 'gzip' } });
    expect(stream.headers).toMatchObject({
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    expect(stream.headers['content-encoding']).toBeUndefined();
    const delta = await until(() => stream.events.find(({ event }) => event === 'text.delta'));
    expect(delta).toMatchObject({ event: 'text.delta', id: undefined, data: { text: 'Early' } });
    (await model.reached).end(chunk({}, 'stop'));
    expect((await stream.done).at(-1)!.data.data.content).toBe('Early');
  });

  it('keeps spaces, line breaks and Chinese, with one line of JSON an event', async () => {
    const pieces = ['A', ' a', '\n\n', 'data: x\r\n', '退款😀', ' '];
    shop.script(
      (_body, _request, response) =>
        void openStream(response, ...pieces.map((content) => chunk({ content }))).end(chunk({}, 'stop')),
    );
    const raw = await rawStream();
    await raw.done;
    expect(raw.text).toMatch(/^(event: [a-z.]+\n(id: \d+\n)?data: \{.*\}\n\n)+$/);
    expect(streamedText(await (await shop.gateway.stream('/agent/stream', hello)).done)).toBe(pieces.join(''));
  });

  it('keeps events far below 256 KB, whatever a tool or the model returns at once', async () => {
    const text = `a${'😀'.repeat(75_000)}`;
    shop.serve = () => JSON.stringify(text);
    shop.script({ ...lookUp(), text }, 'Done.');
    const events = await (await shop.gateway.stream('/agent/stream', hello)).done;
    expect(streamedText(events) === `${text}Done.`).toBe(true);
    expect(events.every(({ data }) => data.text?.isWellFormed() ?? true)).toBe(true);
    expect(Math.max(...events.map(({ data }) => Buffer.byteLength(JSON.stringify(data))))).toBeLessThan(128 * 1024);
  });

  it('reports a failure after it opened in its one closing event', async () => {
    shop.script(lookUp(), { status: 500 });
    const stream = await shop.gateway.stream('/agent/stream', hello);
    const events = await stream.done;
    expect(stream.status).toBe(200);
    expect(events.filter(({ event }) => event === 'run.finished')).toEqual([events.at(-1)]);
    expect(events.at(-1)!.data).toMatchObject({
      code: 50301,
      error: 'upstream_unavailable',
      data: { status: 'failed', tool_calls: [{ status: 'ok' }] },
    });
  });

  it('sends a comment every 15 s while nothing happens', async () => {
    const intervals = jest.spyOn(globalThis, 'setInterval');
    const model = hold('Late.');
    shop.script(model);
    const raw = await rawStream();
    const beats = intervals.mock.calls.filter(([, milliseconds]) => milliseconds === 15_000);
    intervals.mockRestore();
    expect(beats).toHaveLength(1);
    beats[0]![0]();
    await until(() => /^:.*\n\n/m.test(raw.text));
    model.release.open();
    await raw.done;
  });
});

describe('with GATEWAY_API_KEY', () => {
  const key = 'a-key-for-these-tests-only-0123456789';
  let gateway: Client & { logs: any[] };
  beforeAll(async () => void (gateway = await shop.start({ env: { GATEWAY_API_KEY: key } })));

  it('every route but the probes and the documentation needs it', async () => {
    const { paths } = (await gateway.get('/openapi.json')).body;
    expect(Object.keys(paths).length).toBeGreaterThan(10);
    for (const [path, operations] of Object.entries<object>(paths)) {
      for (const method of Object.keys(operations)) {
        const answer = await gateway.call(method.toUpperCase(), path.replace(/\{\w+\}/g, '1'));
        if (path.startsWith('/health/')) expect(answer.status).toBe(200);
        else expectError(answer, 'unauthorized', /Bearer/);
      }
    }
  });

  it.each([`Bearer ${key}x`, `Bearer ${key.slice(0, -1)}`, 'Bearer', key, `Basic ${key}`])(
    'refuses %s',
    async (authorization) => {
      const answer = await gateway.query(hello, { headers: { authorization } });
      expectError(answer, 'unauthorized');
      expect(answer.headers['www-authenticate']).toMatch(/^Bearer/);
      expect(answer.text + JSON.stringify(gateway.logs)).not.toContain(key.slice(0, -1));
      expect(shop.upstream.requests).toEqual([]);
    },
  );

  it('admits its holder under any host name', async () => {
    for (const scheme of ['Bearer', 'bearer']) {
      const headers = { authorization: `${scheme} ${key}`, host: 'gateway.example' };
      expect((await gateway.query(hello, { headers })).status).toBe(200);
    }
  });
});

describe('without credentials', () => {
  it.each<Record<string, string>>([
    { origin: 'https://shop.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { host: 'shop.example' },
    { host: 'shop.example', origin: 'http://shop.example' },
    { host: '127.0.0.1.shop.example' },
  ])('refuses a page that sends %j', async (headers) => {
    const answer = await shop.gateway.query(hello, { headers });
    expectError(answer, 'forbidden', /GATEWAY_API_KEY/);
    expectError(await shop.gateway.get('/runs', { headers }), 'forbidden');
    expect(answer.headers['access-control-allow-origin']).toBeUndefined();
    expect(shop.upstream.requests).toEqual([]);
    expect((await shop.gateway.get('/health/ready', { headers })).status).toBe(200);
  });

  it('serves its own pages, and the names in ALLOWED_HOSTS', async () => {
    const gateway = await shop.start({ env: { ALLOWED_HOSTS: 'Gateway.example' } });
    for (const host of ['127.0.0.1:8080', 'LocalHost:8080', '[::1]:8080', 'gateway.example']) {
      expect((await gateway.query(hello, { headers: { host, origin: `http://${host}` } })).status).toBe(200);
    }
  });
});

describe('the OpenAPI document', () => {
  let document: any;
  let operations: any[];
  beforeAll(async () => {
    document = (await shop.gateway.get('/openapi.json')).body;
    operations = Object.entries<any>(document.paths).flatMap(([path, methods]) =>
      Object.entries<any>(methods).map(([method, operation]) => ({ path, method, ...operation })),
    );
  });

  function expectDocumented(method: string, path: string, { status, body }: Answer) {
    const { responses } = document.paths[path][method];
    const { schema } = (responses[status] ?? responses.default).content['application/json'];
    // Closed, so that an undocumented field fails too.
    const schemas = Object.entries<any>(document.components.schemas).map(([name, one]) => [
      name,
      { additionalProperties: false, ...one },
    ]);
    const ajv = new Ajv({ strict: false, validateFormats: false, allErrors: true });
    ajv.validate({ ...schema, components: { schemas: Object.fromEntries(schemas) } }, body);
    expect(
      (ajv.errors ?? []).map(({ instancePath, message }) => `${path} ${status}: ${instancePath} ${message}`),
    ).toEqual([]);
  }

  it('is shown by Swagger UI, with no file from elsewhere', async () => {
    const page = await shop.gateway.get('/docs');
    const files = [...page.text.matchAll(/(?:src|href)=['"]([^'"]+)/g)].map(
      ([, file]) => new URL(file!, `${shop.gateway.url}/docs`),
    );
    expect(new Set(files.map(({ origin }) => origin))).toEqual(new Set([shop.gateway.url]));
    const answers = await Promise.all(files.map(({ pathname }) => shop.gateway.get(pathname)));
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
    expect(answers.some(({ text }) => text.includes('/agent/query') && /"validatorUrl": null/.test(text))).toBe(true);
  });

  it('has only shapes that Java generators and Feign can use', () => {
    expect(JSON.stringify(document).match(/.{0,200}"(oneOf|anyOf|allOf|enum)":.{0,80}/)).toBeNull();
    expect(
      operations.filter(({ method, requestBody }) => method === 'patch' || (method === 'get' && requestBody)),
    ).toEqual([]);
    expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
    for (const { requestBody, responses, parameters } of operations) {
      for (const part of [requestBody, ...Object.values(responses)]) {
        const schema = part?.content?.['application/json']?.schema;
        if (schema) expect(document.components.schemas).toHaveProperty([schema.$ref.split('/').at(-1)]);
      }
      for (const { schema } of parameters) expect(schema.type).toMatch(/^(string|integer|number|boolean)$/);
    }
    for (const { properties } of Object.values<any>(document.components.schemas)) {
      expect(JSON.stringify(properties)).not.toContain('"properties":');
    }
  });

  it('names the parameters of a list', () => {
    const names = document.paths['/sessions/{id}/messages'].get.parameters.map(({ name }: any) => name);
    expect(names).toEqual(expect.arrayContaining(['id', 'limit', 'cursor', 'user_id', 'X-User-Id']));
  });

  it('describes the replies that succeed', async () => {
    const { gateway } = shop;
    shop.script(lookUp(), 'It has shipped.');
    const answer = await gateway.query({ ...hello, metadata: { a: 1 } });
    const { run_id, session_id } = answer.data;
    expectDocumented('get', '/agents', await gateway.get('/agents'));
    expectDocumented('get', '/health/ready', await gateway.get('/health/ready'));
    expectDocumented('get', '/sessions/{id}/messages', await gateway.get(`${sessionPath(session_id)}/messages`));
    expectDocumented('post', '/agent/query', answer);
    expectDocumented('post', '/agent/runs', await gateway.post('/agent/runs', { session_id, content: 'Later.' }));
    expectDocumented('get', '/runs/{id}', await gateway.get(`/runs/${run_id}`));
    expectDocumented('get', '/runs', await gateway.get('/runs?limit=2'));
    expectDocumented('delete', '/sessions/{id}', await gateway.delete(sessionPath(session_id)));
  });

  it('describes the replies that fail', async () => {
    shop.script({ status: 500 });
    expectDocumented('post', '/agent/query', await shop.gateway.query(hello));
    expectDocumented('post', '/agent/query', await shop.gateway.query({}));
  });

  it('has examples that work when tried in order', async () => {
    const tried = operations.filter(({ parameters }) =>
      parameters.every(({ required, schema }: any) => !required || schema.example),
    );
    expect(tried.map(({ path }) => path)).toEqual(
      expect.arrayContaining(['/agent/query', '/agent/stream', '/sessions/{id}/messages', '/sessions/{id}']),
    );
    for (const { method, path, parameters, requestBody } of tried) {
      const url = path.replace(
        /\{(\w+)\}/g,
        (_: string, name: string) => parameters.find((one: any) => one.name === name).schema.example,
      );
      const examples = Object.values<any>(requestBody?.content['application/json'].examples ?? { none: {} });
      for (const { value } of examples) {
        const { text } = await shop.gateway.call(method.toUpperCase(), url, value, {
          headers: { origin: shop.gateway.url },
        });
        expect(`${method} ${url} ${text}`).toContain('{"code":0,');
      }
    }
  });
});
