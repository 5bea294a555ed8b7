import { modelSchema } from '../../src/config/model-schema.js';
import type { Message } from '../../src/core/messages.js';
import { resolveDialect } from '../../src/models/openai/dialects.js';
import { chunk } from '../support/upstream.js';
import { assistant, done, setUp, stored, streams, toolStep, user } from './harness.js';

async function sent(messages: Message[], settings: object = {}) {
  const { ask, upstream } = await setUp(() => 'Hi', settings);
  await ask({ messages });
  return upstream.requests[0].messages.slice(1);
}

describe('a request', () => {
  it('holds only what was asked for', async () => {
    const params = { temperature: 0.2, tool_choice: 'auto', parallel_tool_calls: false };
    const { ask, upstream } = await setUp(() => 'Hi', { params });
    const question = user('Hello?');
    await ask({
      tools: [],
      messages: [{ ...question, blocks: [{ type: 'context', text: 'Monday' }, ...question.blocks] }],
    });
    expect(upstream.requests[0]).toEqual({
      model: 'main-model',
      temperature: 0.2,
      messages: [
        { role: 'system', content: 'Help.' },
        { role: 'user', content: 'Hello?\n\nMonday' },
      ],
    });
    await ask();
    expect(upstream.requests[1]).toMatchObject({
      ...params,
      tools: [{ type: 'function', function: { name: 'lookup' } }],
    });
  });

  it.each([
    [{}, 50, { max_tokens: 50 }],
    [{ dialect: 'openai', max_output_tokens: 20 }, 50, { max_completion_tokens: 20 }],
    [{ params: { max_completion_tokens: 80 } }, 50, { max_completion_tokens: 50 }],
    [{ dialect: 'openai', params: { max_tokens: 80 } }, undefined, { max_tokens: 80 }],
  ])('under %j takes the lowest output limit', async (settings, maxOutputTokens, expected) => {
    const { ask, upstream } = await setUp(() => 'Hi', settings);
    await ask({ maxOutputTokens });
    const { max_tokens, max_completion_tokens } = upstream.requests[0];
    expect({ max_tokens, max_completion_tokens }).toEqual(expected);
  });

  it.each([{ dialect: 'dashscope' }, { timeouts: { first_token: '30s' } }])(
    'streams unheard under %j',
    async (given) => {
      const { ask, upstream } = await setUp(() => 'Hi', given);
      await ask();
      expect(upstream.requests[0]).toMatchObject({ stream: true, stream_options: { include_usage: true } });
    },
  );

  it('is well-formed Unicode', async () => {
    expect(await sent([user('a\ud83d 😀 \\ud83d')])).toEqual([{ role: 'user', content: 'a\ufffd 😀 \\ud83d' }]);
  });
});

describe('history', () => {
  const failedTurns = [user('One'), assistant(''), user('Two'), ...toolStep('a'), user('Three')];

  it('alternates after failed turns', async () => {
    const messages = await sent(failedTurns);
    expect(messages.map(({ role }: any) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
    expect(messages[0].content).toBe('One\n\nTwo');
  });

  it('only loses its empty answers where turns need not alternate', async () => {
    const messages = await sent(failedTurns, { dialect: 'openai' });
    expect(messages.map(({ role }: any) => role)).toEqual(['user', 'user', 'assistant', 'tool', 'user']);
  });

  it.each([
    ['empty_string', ''],
    ['null_value', null],
  ])('gives a call without text the content %s', async (empty_content, content) => {
    expect((await sent([user('Hi'), ...toolStep('a')], { dialect: { empty_content } }))[1].content).toBe(content);
  });

  it('changes an id only when it collides, and the same way on every request', async () => {
    const history = [user('Hi'), ...toolStep('lookup:0'), ...toolStep('lookup:0'), ...toolStep('c00000001')];
    const messages = await sent(history);
    expect(messages[1].tool_calls[0].id).toBe('lookup:0');
    expect((await sent([...history, ...toolStep('lookup:0')])).slice(0, 7)).toEqual(messages);
  });

  it("replaces another model's id where the upstream may refuse its form", async () => {
    const history = [user('Hi'), ...toolStep('call_1', 'x', 'spare'), ...toolStep('functions.f:0', 'x', 'spare')];
    const ids = async (dialect: string) =>
      (await sent(history, { dialect })).flatMap((one: any) => one.tool_call_id ?? []);
    expect(await ids('generic')).toEqual(['call_1', 'c00000001']);
    expect(await ids('mistral')).toEqual(['c00000000', 'c00000001']);
  });
});

describe('vendor fields', () => {
  const signature = { google: { thought_signature: 'sig' } };
  const thinksAndCalls = streams(
    chunk({ reasoning_content: 'Hm' }),
    chunk({ tool_calls: [{ id: 'c1', function: { name: 'lookup', arguments: '{}' } }] }),
    chunk({ tool_calls: [{ extra_content: signature }] }),
    done,
  );

  async function replayed(dialect: string, to: 'main' | 'spare') {
    const { ask, listen, upstream, spare } = await setUp(thinksAndCalls, { dialect }, { dialect });
    const history = JSON.parse(JSON.stringify([user('Hi'), ...stored(await listen())]));
    await ask({ messages: history }, to);
    const { reasoning_content, tool_calls } = (to === 'main' ? upstream : spare).requests.at(-1).messages[2];
    return [reasoning_content, tool_calls[0].extra_content];
  }

  it.each([
    ['deepseek', 'main', ['Hm', signature]],
    ['deepseek', 'spare', [' ', undefined]],
    ['groq', 'spare', [undefined, undefined]],
    ['gemini', 'main', [undefined, signature]],
    ['gemini', 'spare', [undefined, { google: { thought_signature: 'skip_thought_signature_validator' } }]],
  ] as const)('of main, in dialect %s, reach %s as %j', async (dialect, to, expected) => {
    expect(await replayed(dialect, to)).toEqual(expected);
  });
});

describe('headers', () => {
  async function headersSent(settings: object) {
    let headers: any;
    const { ask } = await setUp((_body, request) => ((headers = request.headers), 'Hi'), settings);
    await ask();
    return headers;
  }

  it('carry the key and the configured ones', async () => {
    expect(await headersSent({ api_key: 'sk-main\n', headers: { 'X-Team': 'a', 'User-Agent': 'mine' } })).toMatchObject(
      {
        authorization: 'Bearer sk-main',
        'x-team': 'a',
        'user-agent': 'mine',
      },
    );
  });

  it("take nothing from the SDK's environment variables", async () => {
    const names = ['OPENAI_API_KEY', 'OPENAI_ADMIN_KEY', 'OPENAI_ORG_ID', 'OPENAI_PROJECT_ID', 'OPENAI_CUSTOM_HEADERS'];
    const before = { ...process.env };
    for (const name of names) process.env[name] = 'x-secret: leaked';
    try {
      const headers = await headersSent({ api_key: '' });
      expect(Object.keys(headers).sort()).toEqual([
        'connection',
        'content-length',
        'content-type',
        'host',
        'user-agent',
      ]);
    } finally {
      process.env = before;
    }
  });
});

describe('settings', () => {
  const parse = (given: object) => modelSchema.parse({ base_url: 'http://localhost/v1', model: 'm', ...given });

  it.each(['/v1', '/v1/', '/v1//', '/v1/chat/completions', '/v1/chat/completions/'])('read the path %s', (path) => {
    expect(parse({ base_url: ` https://example.com${path}` }).base_url).toBe('https://example.com/v1');
  });

  it('take numbers as text', () => {
    expect(parse({ retries: '0', breaker: { failures: '3' }, price: { input: '0.15', output: 1 } })).toMatchObject({
      retries: 0,
      breaker: { failures: 3, reset: 30_000 },
      price: { input: 0.15 },
    });
  });

  it.each([
    [{ base_url: 'localhost:11434/v1' }, /with its scheme/],
    [{ base_url: 'https://me:secret@example.com' }, /Move the credentials/],
    [{ api_key: 'sk-密' }, /printable ASCII/],
    [{ params: { stream: true } }, /always_stream/],
    [{ dialect: 'opnai' }, /Name one of these dialects/],
    [{ context_window: 1000, max_output_tokens: 1000 }, /must be smaller/],
  ])('refuse %j', (given, message) => {
    expect(() => parse(given)).toThrow(message);
  });

  it.each([
    ['https://api.openai.com/v1', 'openai'],
    ['https://dashscope-intl.aliyuncs.com/compatible-mode/v1', 'dashscope'],
    ['https://ws1.cn-beijing.maas.aliyuncs.com/compatible-mode/v1', 'dashscope'],
    ['https://api.deepseek.com', 'deepseek'],
    ['https://generativelanguage.googleapis.com/v1beta/openai/', 'gcp.gemini'],
    ['http://localhost:11434/v1', 'ollama'],
    ['https://api.openai.com.example.com/v1', 'openai_compatible'],
  ])('infer the dialect of %s', (base_url, provider) => {
    expect(resolveDialect(parse({ base_url })).provider).toBe(provider);
  });
});
