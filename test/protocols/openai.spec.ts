import { randomUUID } from 'node:crypto';
import OpenAI, { type APIError } from 'openai';
import { hang } from '../api/shop.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { chunk, type Handler, openStream } from '../support/upstream.js';
import { askUser, keys, lookUp, refund, useDesk } from './desk.js';

const desk = useDesk();
const client = (options: object = {}) =>
  new OpenAI({ baseURL: `${desk.gateway.url}/v1`, apiKey: keys.all, maxRetries: 0, ...options });
const user = (content: string) => ({ role: 'user' as const, content });
/** Words that no other test has said. */
const request = (fields: object = {}): any => ({ model: 'orders', messages: [user(randomUUID())], ...fields });
const inSession = (id = randomUUID()) => ({ headers: { 'X-Session-Id': id } });
const ask = (body: any, options?: object): Promise<any> => client().chat.completions.create(body, options);
const failure = (reply: Promise<unknown>) =>
  reply.then(
    () => Promise.reject(new Error('It was answered.')),
    (error) => error as APIError & { error: any; headers: Headers },
  );
const joined = () => desk.gateway.logs.filter(({ msg }) => msg === 'retry joined its run').length;

async function stream(body: any, options?: object, onText?: () => void) {
  const read = { chunks: [] as any[], text: '', reasoning: '', finish: undefined as any, error: undefined as any };
  try {
    for await (const one of await ask({ ...body, stream: true }, options)) {
      const [choice] = one.choices;
      read.chunks.push(one);
      read.text += choice?.delta.content ?? '';
      read.reasoning += choice?.delta.reasoning_content ?? '';
      read.finish = choice?.finish_reason ?? read.finish;
      if (read.text) onText?.();
    }
  } catch (error) {
    read.error = error;
  }
  return read;
}

/** A model that breaks its connection once the caller has read some text. */
function breakingAfter(text: string) {
  const read = new Gate();
  const handler: Handler = (_body, _request, response) => {
    openStream(response, chunk({ content: text }));
    return read.pass().then(() => void response.destroy());
  };
  return Object.assign(handler, { read: () => read.open() });
}

describe('models', () => {
  it('are the agents that the credentials may ask', async () => {
    const names = async (apiKey: string) => (await client({ apiKey }).models.list()).data.map(({ id }) => id);
    expect(await names(keys.all)).toEqual(['orders', 'reader', 'persistent', 'polite', 'triage']);
    expect(await names(keys.narrow)).toEqual(['reader']);
    expect(await client().models.retrieve('orders')).toMatchObject({ id: 'orders', object: 'model' });
  });

  it.each(['gpt-4o', 'hidden', 'orders'])('do not include %s for a narrow key', async (model) => {
    const narrow = client({ apiKey: keys.narrow });
    const expected = { status: 404, code: 'model_not_found', param: 'model' };
    expect(await failure(narrow.models.retrieve(model))).toMatchObject(expected);
    expect(await failure(narrow.chat.completions.create(request({ model })))).toMatchObject(expected);
  });
});

describe('a completion', () => {
  it('is the answer of a traced run, with its usage and reasoning', async () => {
    desk.script(lookUp('One moment.'), { text: 'It has shipped.', reasoning: 'Easy.' });
    const traceId = 'ab'.repeat(16);
    const headers = { traceparent: `00-${traceId}-${'cd'.repeat(8)}-01` };

    const reply = await ask(request({ user: 'ann', metadata: { shop: '7' } }), { headers });

    expect(reply).toMatchObject({
      object: 'chat.completion',
      model: 'orders',
      choices: [
        {
          message: { role: 'assistant', content: 'It has shipped.', reasoning_content: 'Easy.' },
          finish_reason: 'stop',
        },
      ],
      usage: { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 },
      agent_gateway: { status: 'completed', degraded: false, tool_calls: [{ name: 'get_order', status: 'ok' }] },
    });
    expect(reply._request_id).toBe(traceId);
    const { data } = await desk.native.get(`/runs/${reply.agent_gateway.run_id}`);
    expect(data).toMatchObject({ user_id: 'ann', metadata: { shop: '7' }, trace_id: traceId });
  });

  it("has the request's earlier messages as its history, and nothing else", async () => {
    const answer = { role: 'assistant', content: 'Hi Ann.', refusal: null, annotations: [], tool_calls: [] };
    const parts = [
      { type: 'text', text: 'Who' },
      { type: 'text', text: 'am I?' },
    ];
    const messages = [
      { role: 'assistant', content: 'Welcome.' },
      user('I am Ann.'),
      answer,
      { role: 'user', content: parts },
    ];
    for (let turn = 0; turn < 2; turn++) {
      await ask(request({ messages }));
      expect(desk.prompt.slice(2)).toEqual([
        'assistant: Welcome.',
        'user: I am Ann.',
        'assistant: Hi Ann.',
        'user: Who\nam I?',
      ]);
    }
    expect(desk.upstream.requests).toHaveLength(2);
  });

  it('takes only the last message as new in a session, which belongs to its user', async () => {
    const session = inSession();
    await ask(request({ user: 'ann', messages: [user('One.')] }), session);
    const messages = [user('Never said.'), { role: 'assistant', content: 'Nor this.' }, user('Two.')];
    await ask(request({ messages }), { headers: { ...session.headers, 'X-User-Id': 'ann' } });

    expect(desk.prompt).toEqual(['system: Help.', 'user: One.', 'assistant: Hello there.', 'user: Two.']);
    expect(await failure(ask(request({ user: 'bob' }), session))).toMatchObject({
      status: 404,
      code: 'session_not_found',
    });
  });

  it('passes system messages and sampling to the model, for that turn alone', async () => {
    const session = inSession();
    const messages = [
      { role: 'system', content: 'Be brief.' },
      { role: 'developer', content: 'In French.' },
      user('Hi.'),
    ];
    const sampling = { temperature: 0.7, top_p: 0.9, seed: 4, stop: ['END'], presence_penalty: 0 };

    await ask(request({ model: 'reader', messages, max_tokens: 50, ...sampling }), session);
    expect(desk.upstream.requests[0]).toMatchObject({ max_tokens: 50, ...sampling });
    expect(desk.prompt[0]).toMatch(/^system: Help\.\n.*Be brief\.\n\nIn French\.$/s);

    await ask(request({ model: 'reader', max_completion_tokens: 5000 }), session);
    expect(desk.upstream.requests[1]).toMatchObject({ max_tokens: 100, temperature: 0.1 });
    expect(desk.prompt[0]).toBe('system: Help.');
  });

  it('takes the values that ask for nothing', async () => {
    const neutral = { n: 1, tools: [], logprobs: false, store: false, stop: [], audio: null, tool_choice: 'auto' };
    expect((await ask(request(neutral))).choices[0].message.content).toBe('Hello there.');
    expect(desk.upstream.requests[0]).not.toHaveProperty('stop');
  });

  const schema = { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] };
  it.each([
    ['json_object', { type: 'json_object' }],
    ['json_schema', { type: 'json_schema', json_schema: { name: 'order', strict: true, schema } }],
  ])('gives only the answer that matches a %s format, with every digit', async (_name, response_format) => {
    const json = '{"id":9007199254740993}';
    desk.script('Not JSON.', `\`\`\`json\n${json}\n\`\`\``, 'Not JSON.', `\`\`\`json\n${json}\n\`\`\``);
    expect((await ask(request({ response_format }))).choices[0].message.content).toBe(json);
    expect(await stream(request({ response_format }))).toMatchObject({ text: json, finish: 'stop' });
  });

  it.each(['length', 'content_filter'])('that the model ends with %s says so', async (finish) => {
    desk.script({ text: 'Half an', finish });
    const { choices } = await ask(request());
    expect(choices[0]).toMatchObject({
      finish_reason: finish,
      message: { content: finish === 'length' ? 'Half an' : '' },
    });
    expect(await stream(request())).toMatchObject({ text: 'Half an', finish, error: undefined });
  });

  it('marks a fallback reply, and never gives it in place of JSON', async () => {
    desk.script({ status: 503 });
    const reply = await ask(request({ model: 'polite' }));
    expect(reply).toMatchObject({
      choices: [{ message: { content: 'We are busy.' } }],
      agent_gateway: { degraded: true },
    });
    expect(await stream(request({ model: 'polite' }))).toMatchObject({ text: 'We are busy.', finish: 'stop' });
    const asJson = request({ model: 'polite', response_format: { type: 'json_object' } });
    expect(await failure(ask(asJson))).toMatchObject({ status: 503 });
  });
});

describe('a refusal', () => {
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } };
  it.each([
    ['tools', { tools: [{ type: 'function', function: { name: 'mine' } }] }],
    ['tool_choice', { tool_choice: 'none' }],
    ['n', { n: 2 }],
    ['logprobs', { logprobs: true }],
    ['logit_bias', { logit_bias: { 1: 5 } }],
    ['reasoning_effort', { reasoning_effort: 'high' }],
    ['constructor', { constructor: 1 }],
    ['modalities', { modalities: [{ toString: 1 }] }],
    ['messages[0].content[0]', { messages: [{ role: 'user', content: [{ type: { toString: 1 } }] }] }],
    ['temperature', { temperature: 3 }],
    ['max_tokens', { max_tokens: 0 }],
    ['model', { model: null }],
    ['user', { user: '' }],
    ['metadata', { metadata: 'x' }],
    ['stream_options.include_obfuscation', { stream: true, stream_options: { include_obfuscation: true } }],
    ['response_format.type', { response_format: { type: 'grammar' } }],
    [
      'response_format.json_schema.schema',
      { response_format: { type: 'json_schema', json_schema: { schema: { type: 'array' } } } },
    ],
    ['messages', { messages: [] }],
    ['messages', { messages: [user('Hi.'), { role: 'assistant', content: 'Well,' }] }],
    ['messages[0].content', { messages: [user(' ')] }],
    ['messages[0].content[0]', { messages: [{ role: 'system', content: [image] }, user('Hi.')] }],
    ['messages[0].role', { messages: [{ role: 'tool', content: '1', tool_call_id: 'a' }, user('Hi.')] }],
    ['messages[0].tool_calls', { messages: [{ role: 'assistant', tool_calls: [{ id: 'a' }] }, user('Hi.')] }],
    ['messages[0].name', { messages: [{ ...user('Hi.'), name: 'ann' }] }],
  ])('names %s', async (param, fields) => {
    expect(await failure(ask(request(fields)))).toMatchObject({ status: 400, type: 'invalid_request_error', param });
    expect(desk.upstream.requests).toEqual([]);
  });

  it("has OpenAI's shape for credentials, roles, malformed bodies and unknown routes", async () => {
    const as = (apiKey: string) => failure(client({ apiKey }).chat.completions.create(request()));
    expect(await as('wrong')).toMatchObject({ status: 401, code: 'invalid_api_key' });
    expect(await as(keys.approver)).toMatchObject({ status: 403, code: 'forbidden' });
    expect((await desk.native.post('/v1/chat/completions', '{')).body).toEqual({
      error: { message: expect.any(String), type: 'invalid_request_error', param: null, code: 'invalid_json' },
    });
    expect(await failure(client().embeddings.create({ model: 'a', input: 'b' }))).toMatchObject({ code: 'not_found' });
  });

  it('for a rate limit says when to come back', async () => {
    const { url } = await desk.start({ limits: { per_tenant: { rate: { requests: 1, per: '1m' } } } });
    const limited = client({ baseURL: `${url}/v1` });
    // A minute may begin between two requests, but not twice.
    const replies = await Promise.allSettled([1, 2, 3].map(() => limited.chat.completions.create(request())));
    const error = replies.find((reply) => reply.status === 'rejected')?.reason;
    expect(error).toMatchObject({ status: 429, code: 'rate_limit_exceeded' });
    expect(Number(error.headers.get('retry-after'))).toBeGreaterThan(0);
  });
});

describe('a stream', () => {
  it("is put together by the client's own helper, with usage on request", async () => {
    desk.script({ text: 'It has 你好 👋 shipped.', reasoning: 'Let me see.' });
    const body = request({ stream_options: { include_usage: true } });
    const whole = await client().chat.completions.stream(body).finalChatCompletion();
    expect(whole).toMatchObject({
      id: expect.stringMatching(/^chatcmpl-\w+$/),
      choices: [{ message: { role: 'assistant', content: 'It has 你好 👋 shipped.' }, finish_reason: 'stop' }],
      usage: { total_tokens: 15 },
    });
    const plain = await stream(request());
    expect(plain.reasoning).toBe('Let me see.');
    expect(plain.chunks.filter(({ usage, choices }) => usage || choices.length !== 1)).toEqual([]);
  });

  it('sets what is said before a tool call apart from the answer', async () => {
    desk.script(lookUp('One moment.'), 'It has shipped.');
    expect((await stream(request())).text).toBe('One moment.\n\nIt has shipped.');
  });

  it("holds a workflow's answer alone", async () => {
    desk.script({ text: 'A category.', reasoning: 'Inner.' }, 'The answer.');
    expect(await stream(request({ model: 'triage' }))).toMatchObject({
      text: 'The answer.',
      reasoning: '',
      finish: 'stop',
    });
  });

  it('fails with a status while it has no text', async () => {
    desk.script(lookUp(), { status: 503 });
    expect((await stream(request())).error).toMatchObject({ status: 503, code: 'upstream_unavailable' });
  });

  it('fails, and does not finish, when the model breaks off', async () => {
    const model = breakingAfter('Half an');
    desk.script(model);
    const read = await stream(request(), {}, model.read);
    expect(read).toMatchObject({ text: 'Half an', finish: undefined, error: { code: 'upstream_unavailable' } });
  });

  it('goes on when the model begins again with the same words', async () => {
    const model = breakingAfter('Half an');
    desk.script(model, 'Half an answer.');
    const read = await stream(request({ model: 'persistent' }), {}, model.read);
    expect(read).toMatchObject({ text: 'Half an answer.', finish: 'stop' });
  });

  it('fails when it begins again with other words, which the same request then gets', async () => {
    const [model, body] = [breakingAfter('Half an'), request({ model: 'persistent' })];
    desk.script(refund(), model, 'Refunded.');
    const read = await stream(body, {}, model.read);
    expect(read).toMatchObject({ text: 'Half an', finish: undefined, error: { code: 'upstream_unavailable' } });

    expect(await stream(body)).toMatchObject({ text: 'Refunded.', finish: 'stop' });
    expect([desk.refunds, desk.upstream.requests.length]).toEqual([1, 3]);
  });

  it('aborts the model call when its reader leaves', async () => {
    const [model, leaving] = [
      hang((response) => openStream(response, chunk({ content: 'Half' }))),
      new AbortController(),
    ];
    desk.script(model);
    const { chunks } = await stream(request(), { signal: leaving.signal }, () => leaving.abort());
    await model.aborted;
    const run = `/runs/${chunks[0].id.replace('chatcmpl-', '')}`;
    await until(async () => (await desk.native.get(run)).data.status === 'cancelled');
  });
});

describe('a pause', () => {
  it('for approval is an error that is not retried, and the same key gets the answer after it', async () => {
    desk.script(refund(900, 'One moment.'), 'Refunded.');
    const [body, options] = [request(), { headers: { 'Idempotency-Key': randomUUID() } }];
    const error = await failure(ask(body, options));
    expect(error).toMatchObject({ status: 409, code: 'approval_pending' });
    expect(error.headers.get('x-should-retry')).toBe('false');
    expect(desk.refunds).toBe(0);

    await desk.native.post(`/approvals/${error.error.run.pending[0].id}`, { decision: 'approve' });
    expect((await ask(body, options)).choices[0].message.content).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
  });

  it('for approval ends a stream with an error', async () => {
    desk.script(refund(900, 'One moment.'));
    expect(await stream(request())).toMatchObject({ finish: undefined, error: { code: 'approval_pending' } });
  });

  it("for a question is a message, which the session's next request answers", async () => {
    desk.script({ ...askUser, text: 'Hm.' }, 'Blue it is.');
    const session = inSession();
    expect(await stream(request(), session)).toMatchObject({
      text: 'Hm.\n\nWhich one?\n- Red\n- Blue',
      finish: 'stop',
    });
    expect((await stream(request({ messages: [user('Blue')] }), session)).text).toBe('Blue it is.');
    expect(desk.prompt.at(-1)).toBe('tool: Blue');
  });

  it('for a question does not hold up an equal request without a session', async () => {
    desk.script(askUser, 'No question today.');
    const body = request();
    expect(await ask(body)).toMatchObject({ agent_gateway: { status: 'waiting' } });
    expect((await ask(body)).choices[0].message.content).toBe('No question today.');
  });
});

describe('a retry without a key', () => {
  it("by the client's own rules continues a run that failed after its write", async () => {
    desk.script(refund(), { status: 503 }, 'Refunded.');
    expect((await ask(request(), { maxRetries: 1 })).choices[0].message.content).toBe('Refunded.');
    expect([desk.refunds, desk.upstream.requests.length]).toEqual([1, 3]);
  });

  it('is left to the application in a session, where another turn could come between', async () => {
    desk.script(refund(), { status: 503 }, 'Refunded.');
    const [body, session] = [request(), inSession()];
    const error = await failure(ask(body, { ...session, maxRetries: 1 }));
    expect(error.error.run.tool_calls).toEqual([{ name: 'refund', status: 'ok' }]);
    expect((await ask(body, session)).choices[0].message.content).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
  });

  it('after a time-out joins the run', async () => {
    const [gate, leaving, body, before] = [new Gate(), new AbortController(), request(), joined()];
    desk.script(refund(), 'Refunded.');
    desk.backend.handler = gate.before(undefined);
    const first = failure(ask(body, { signal: leaving.signal }));
    await gate.reached;
    leaving.abort();
    await first;
    const second = ask(body);
    await until(() => joined() > before);
    gate.open();
    expect((await second).choices[0].message.content).toBe('Refunded.');
    expect(desk.refunds).toBe(1);
  });

  it.each([[{}], [inSession()]])('gets the reply that was lost on its way, with %j', async (options) => {
    desk.script(({ messages }) => (messages.at(-1).role === 'user' ? refund() : 'Refunded.'));
    let attempts = 0;
    const losingOne: typeof fetch = async (...call) => {
      const response = await fetch(...call);
      if (++attempts > 1) return response;
      await response.text();
      throw new Error('The connection was reset.');
    };
    const [lossy, body] = [client({ fetch: losingOne, maxRetries: 1 }), request()];

    expect((await lossy.chat.completions.create(body, options)).choices[0]!.message.content).toBe('Refunded.');
    expect([attempts, desk.refunds]).toEqual([2, 1]);

    await lossy.chat.completions.create(body, options);
    expect(desk.refunds).toBe(2);
  });

  it.each([
    ['an agent that only reads', { model: 'reader' }, { model: 'reader' }],
    ['two users', { user: 'ann' }, { user: 'bob' }],
  ])('is not seen in equal requests for %s', async (_name, one, other) => {
    const [gate, body] = [new Gate(), request()];
    desk.script(gate.before('Hello.'));
    const replies = Promise.all([ask({ ...body, ...one }), ask({ ...body, ...other })]);
    await until(() => gate.arrivals === 2);
    gate.open();
    expect(new Set((await replies).map(({ id }) => id)).size).toBe(2);
  });
});

it('refuses an Idempotency-Key that comes again with another history', async () => {
  const options = { headers: { 'Idempotency-Key': randomUUID() } };
  await ask(request({ messages: [user('Order 1.'), user('Refund it.')] }), options);
  const error = await failure(ask(request({ messages: [user('Order 2.'), user('Refund it.')] }), options));
  expect(error).toMatchObject({ status: 422, code: 'idempotency_key_reused' });
});

it('stays out of the OpenAPI document', async () => {
  const paths = Object.keys((await desk.gateway.get('/openapi.json')).body.paths);
  expect(paths).toContain('/agent/query');
  expect(paths.filter((path) => /^\/(v1|mcp)/.test(path))).toEqual([]);
});

describe('as a library', () => {
  it.each(['Express', 'Fastify'])('works on %s', async (platform) => {
    const hosted = client({ baseURL: `${await desk.host(platform)}/v1` });
    expect((await hosted.chat.completions.create(request())).choices[0]!.message.content).toBe('Hello there.');
    expect(await hosted.chat.completions.stream(request()).finalContent()).toBe('Hello there.');
    expect((await hosted.models.retrieve('reader')).id).toBe('reader');
    expect(await failure(hosted.chat.completions.create(request({ n: 2 })))).toMatchObject({ param: 'n' });
  });

  it('can leave its paths to the application', async () => {
    const url = await desk.host('Fastify', { protocolRoutes: false });
    expect((await fetch(`${url}/v1/models`)).status).toBe(404);
  });
});
