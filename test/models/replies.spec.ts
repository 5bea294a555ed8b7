import fc from 'fast-check';
import { callsOf, textOf } from '../../src/core/messages.js';
import { Accumulator } from '../../src/models/openai/accumulator.js';
import { chunk, event, openStream } from '../support/upstream.js';
import { done, setUp, stored, streams, until, user } from './harness.js';

const call = (index: number | undefined, id: unknown, name: unknown, text?: unknown) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const say = (content: unknown) => chunk({ content });
const stop = chunk({}, 'stop');
const none = undefined;

describe.each(['ask', 'listen'] as const)('a reply read by %s', (mode) => {
  it('has its thinking, text, calls and usage', async () => {
    const text = '{"id": 12345678901234567890, "price": 1.10}';
    const answer = { reasoning: 'Let me see.', text: 'One moment.', calls: [{ id: 'a', name: 'f', arguments: text }] };
    const model = await setUp(() => answer);
    expect(await model[mode]()).toEqual({
      blocks: [
        { type: 'thinking', text: 'Let me see.' },
        { type: 'text', text: 'One moment.' },
        { type: 'tool_call', id: 'a', name: 'f', arguments: text },
      ],
      finish: 'stop',
      usage: { inputTokens: 10, outputTokens: 5 },
      model: 'main',
    });
    expect(model.upstream.requests[0].stream).toBe(mode === 'listen' || undefined);
    expect(model.shown() + model.shown('thinking.delta')).toBe(mode === 'listen' ? 'One moment.Let me see.' : '');
  });

  it.each([
    ['length', 'length'],
    ['content_filter', 'filter'],
  ])('reports the finish reason %s, also with no text', async (finish, expected) => {
    const model = await setUp(() => ({ finish }));
    expect(await model[mode]()).toMatchObject({ blocks: [], finish: expected });
  });

  it.each([{}, { text: ' \n' }, { reasoning: 'Hm.' }])('is tried again when it is empty: %j', async (answer) => {
    const model = await setUp(() => answer, { retries: 1 });
    await expect(model[mode]()).rejects.toMatchObject({
      error: 'upstream_unavailable',
      message: expect.stringContaining('empty answer'),
    });
    expect(model.upstream.requests).toHaveLength(2);
  });

  it('has estimated usage when the upstream gives none', async () => {
    const model = await setUp(() => ({ text: 'Hello there.', usage: null }));
    const { usage } = await model[mode]();
    expect(usage.estimated).toBe(true);
    expect(Math.min(usage.inputTokens, usage.outputTokens)).toBeGreaterThan(0);
  });

  it.each([
    ['no ids', { id: '', name: 'lookup' }, none],
    ['one id twice', { id: 'lookup:0', name: 'lookup', arguments: 'null' }, none],
    ['an empty name', { name: '' }, /named no tool/],
    ['a name that no tool could have', { name: 'look up.<|x|>' }, none],
    ['cut-off arguments', { name: 'lookup', arguments: '{"text":"abc' }, /cut off/],
    ['a list for arguments', { name: 'lookup', arguments: '[1]' }, /one complete JSON object/],
  ])('with %s can be sent back', async (_, given, defect) => {
    const model = await setUp(() => ({ calls: [given, given] }));
    const reply = await model[mode]();
    const calls = callsOf(reply);
    expect(new Set(calls.map(({ id }) => id)).size).toBe(2);
    expect(calls[0]!.arguments).toBe('{}');
    expect(calls[0]!.defect).toEqual(defect && expect.stringMatching(defect));
    await model[mode]({ messages: [user('Hello?'), ...stored(reply), ...stored(reply)] });
    expect(model.upstream.violations).toEqual([]);
  });

  it('never passes a call that the output limit cut before its arguments', async () => {
    const model = await setUp(() => ({ calls: [{ name: 'f', arguments: '' }], finish: 'length' }));
    expect(callsOf(await model[mode]())[0]!.defect).toMatch(/output limit/);
  });

  it('is refused past the size limit', async () => {
    const model = await setUp(() => `${'x'.repeat(1 << 20)} `.repeat(9));
    await expect(model[mode]()).rejects.toThrow(/more than 8388608 characters/);
  });
});

describe('streamed tool calls', () => {
  const one = ['f {"a":1}'];
  const two = ['f {"p":1}', 'f {"p":2}'];
  it.each([
    ['have no index', [call(none, 'c1', 'f'), call(none, '', none, '{"a":1}')], one],
    [
      'have no index and interleave',
      [
        call(none, 'a', 'f', '{"p"'),
        call(none, 'b', 'f', '{"p"'),
        call(none, 'a', '', ':1}'),
        call(none, '', '', ':2}'),
      ],
      two,
    ],
    ['all have index 0', [call(0, 'c1', 'f', '{"p":1}'), call(0, 'c2', 'f', '{"p":2}')], two],
    ['interleave by index', [call(0, 'a', 'f'), call(1, 'b', 'f', '{"p":2}'), call(0, null, null, '{"p":1}')], two],
    ['continue with an empty id', [call(0, 'c1', 'f', ''), call(0, '', none, '{"a":1}')], one],
    ['repeat id and name', [call(0, 'c1', 'f', '{"a"'), call(0, 'c1', 'f', ':1}'), call(0, 'c1', 'f', '')], one],
    ['change id on every fragment', [call(0, 'x', 'f', '{"a"'), call(0, 'y', none, ':1}')], one],
    ['are sent again whole', [call(0, 'c1', 'f', '{"a":1}'), call(0, 'c1', 'f', '{"a":1}')], one],
    ['have neither id nor index', [call(none, '', 'f', '{}'), call(none, '', 'f', '{}')], ['f {}', 'f {}']],
    ['share id and index', [call(0, 'f:0', 'f', '{"p":1}'), call(0, 'f:0', 'f', '{"p":2}')], two],
    ['have blank or no arguments', [call(0, 'a', 'now', ''), call(1, 'b', 'now')], ['now {}', 'now {}']],
  ])('are put together when they %s, whatever the finish reason', async (_, events, expected) => {
    const { listen } = await setUp(streams(...events, stop, done));
    const calls = callsOf(await listen());
    expect(calls.map((made) => made.defect ?? `${made.name} ${made.arguments}`)).toEqual(expected);
  });

  it('keep long integers in arguments that come as an object', async () => {
    const { listen } = await setUp(streams(call(0, 'a', 'f', { id: 7 }).replace('7', '12345678901234567890'), done));
    expect(callsOf(await listen())[0]!.arguments).toBe('{"id":12345678901234567890}');
  });

  it('are limited in number', async () => {
    const { listen } = await setUp(streams(...Array.from({ length: 129 }, (_, n) => call(n, `c${n}`, 'f')), done));
    await expect(listen()).rejects.toThrow(/more than 128 tool calls/);
  });
});

describe('a stream', () => {
  it('may have chunks without choices or a delta, which erase nothing', async () => {
    const { listen, spans } = await setUp(
      streams(
        event({ id: '', model: '', choices: [], prompt_filter_results: [] }),
        event({ model: 'gpt-x', choices: [{ delta: { content: 'Hi', tool_calls: null } }] }),
        'event: ping\ndata: ping\n\n',
        chunk({}, 'length'),
        event({ model: '', choices: [{ index: 0, finish_reason: null, content_filter_results: {} }] }),
      ),
    );
    expect(await listen()).toMatchObject({ blocks: [{ text: 'Hi' }], finish: 'length' });
    expect(spans.at(-1)!.outcome.responseModel).toBe('gpt-x');
  });

  const usage = (output: number) => ({ prompt_tokens: 9, completion_tokens: output });
  it.each([
    ['inside the choice', [event({ choices: [{ delta: {}, finish_reason: 'stop', usage: usage(3) }] })]],
    ['as running totals', [1, 2, 3].map((output) => event({ choices: [], usage: usage(output) }))],
    ['before the last chunk', [stop, event({ usage: usage(3) }), event({ choices: [], usage: null })]],
    ['with thinking only in the total', [event({ usage: { ...usage(1), total_tokens: 12 } })]],
  ])('may give its usage %s', async (_, events) => {
    const { listen } = await setUp(streams(say('Hi'), ...events, done));
    expect((await listen()).usage).toEqual({ inputTokens: 9, outputTokens: 3 });
  });

  it.each([
    ['[DONE] and no finish reason', [say('Hi'), done]],
    ['a finish reason and no [DONE]', [say('Hi'), stop]],
    ['no blank line', [say('Hi'), 'data: [DONE]']],
    ['CRLF line ends', [say('Hi'), done].map((text) => text.replaceAll('\n', '\r\n'))],
  ])('may end with %s', async (_, events) => {
    const { listen } = await setUp(streams(...events));
    expect(textOf(await listen())).toBe('Hi');
  });

  it('ends at [DONE], and lets go of a connection that stays open', async () => {
    let closed = false;
    const { listen } = await setUp((_body, _request, response) => {
      openStream(response, say('Hi'), done).on('close', () => (closed = true));
    });
    expect(textOf(await listen())).toBe('Hi');
    await until(() => closed);
  });

  it.each([
    ['ends early', [say('Hel')], 'upstream_unavailable'],
    ['ends early after the finish reason "null"', [chunk({ content: 'Hel' }, 'null')], 'upstream_unavailable'],
    ['has no chunks', [], 'upstream_unavailable'],
    ['has a broken chunk', [say('Hel'), event('{"choices":'), done], 'upstream_unavailable'],
    ['finishes with "error"', [say('Hel'), chunk({}, 'error'), done], 'upstream_unavailable'],
    ['has an error event', [say('Hel'), 'event: error\ndata: {"message":"x"}\n\n', done], 'upstream_unavailable'],
    ['holds a 502', [say('Hel'), event({ choices: [], error: { code: 502 } }), done], 'upstream_unavailable'],
    ['holds a 400', [event({ error: { code: 400, message: 'bad' } }), done], 'upstream_rejected'],
    [
      'holds a moderation error',
      [say('Hel'), event({ error: { code: 'data_inspection_failed' } })],
      'content_filtered',
    ],
  ])('fails when it %s', async (_, events, error) => {
    const { listen, shown } = await setUp(streams(...events));
    await expect(listen()).rejects.toMatchObject({ error });
    expect(shown()).toBe('');
  });

  it('keeps characters whole when their bytes arrive apart', async () => {
    const { listen } = await setUp(async (_body, _request, response) => {
      openStream(response);
      for (const byte of Buffer.from(say('退款😀') + done)) {
        await new Promise((resolve) => response.write(Buffer.of(byte), () => setTimeout(resolve)));
      }
      response.end();
    });
    expect(textOf(await listen())).toBe('退款😀');
  });

  it('may turn out to be plain JSON', async () => {
    const body = { choices: [{ message: { content: 'Hi', reasoning: 'Hm' } }] };
    const { listen, shown } = await setUp(() => ({ status: 200, body }));
    await listen();
    expect([shown('thinking.delta'), shown()]).toEqual(['Hm', 'Hi']);
  });

  it('may give its content in parts', async () => {
    const parts = [{ thinking: [{ text: 'Hm' }] }, { text: 'Hi' }];
    const { listen } = await setUp(streams(say(parts), done));
    expect((await listen()).blocks).toMatchObject([{ type: 'thinking', text: 'Hm' }, { text: 'Hi' }]);
  });
});

describe('think tags', () => {
  it.each([
    ['leading', ['<th', 'ink>a</thi', 'nk>', '\n\n', 'b'], 'a', 'b'],
    ['leading', ['Write `<think>` and `</think>`.'], '', 'Write `<think>` and `</think>`.'],
    ['leading', ['<th'], '', '<th'],
    ['implied', ['a</th', 'ink>b'], 'a', 'b'],
    ['implied', ['No thought.'], '', 'No thought.'],
    ['off', ['<think>a</think>b'], '', '<think>a</think>b'],
  ])('in mode %s split %j', async (think_tags, pieces, thinking, text) => {
    const { listen, shown } = await setUp(streams(...pieces.map(say), done), { dialect: { think_tags } });
    const reply = await listen();
    expect([textOf(reply, 'thinking'), textOf(reply)]).toEqual([thinking, text]);
    expect([shown('thinking.delta'), shown()]).toEqual([thinking, text]);
  });

  it('split the same wherever the chunks break', () => {
    const read = (pieces: string[]) => {
      const reply = new Accumulator('leading', undefined);
      for (const content of pieces) reply.add(JSON.stringify({ choices: [{ delta: { content } }] }));
      return reply.blocks();
    };
    const parts = fc.array(fc.constantFrom('<think>', '</think>', '<', '</', 'think>', ' ', 'a'));
    const property = fc.property(parts, fc.integer({ min: 1, max: 9 }), (given, size) => {
      const text = given.join('');
      expect(read(text.match(new RegExp(`.{1,${size}}`, 'g')) ?? [])).toEqual(read([text]));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('a tool call left in the text', () => {
  const markup = (name: string) =>
    `<tool_call>\n{"name":"${name}","arguments":{"id":12345678901234567890}}\n</tool_call>`;

  it('is not run, and the log points at the parser', async () => {
    const { ask, logs } = await setUp(() => markup('lookup'));
    expect(callsOf(await ask())).toEqual([]);
    expect(logs).toMatchObject([{ level: 'warn', message: expect.stringContaining('tool-call parser') }]);
  });

  it('is recovered on request, for offered tools only', async () => {
    const { listen, shown } = await setUp(() => markup('lookup') + markup('other'), {
      dialect: { tool_calls_in_text: true },
    });
    expect(callsOf(await listen())).toMatchObject([{ name: 'lookup', arguments: '{"id":12345678901234567890}' }]);
    expect(shown()).toBe(markup('other'));
  });
});
