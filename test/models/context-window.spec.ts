import fc from 'fast-check';
import { textOf, type Message } from '../../src/core/messages.js';
import { tokensOf } from '../../src/models/estimates.js';
import { fitHistory } from '../../src/models/fit-history.js';
import { modelSchema } from '../../src/config/model-schema.js';
import { resolveDialect } from '../../src/models/openai/dialects.js';
import { RequestBody } from '../../src/models/openai/request-body.js';
import { findViolation, type Handler } from '../support/upstream.js';
import { assistant, setUp, toolStep, user } from './harness.js';

const filler = (tokens: number) => 'abc'.repeat(tokens);
const chat = (turns: number, tokens = 50): Message[] => [
  ...Array.from({ length: turns }, (_, n) => [user(`Question ${n}.`), assistant(filler(tokens))]).flat(),
  user('Now?'),
];
const everything = (messages: readonly Message[]) => JSON.stringify(messages);
const sizeOf = (body: any) => JSON.stringify(body.messages).length / 3;

describe('fitting a history', () => {
  it('keeps it valid, in budget and with the current question, at every window size', () => {
    const settings = modelSchema.parse({ base_url: 'http://localhost', model: 'm' });
    const body = new RequestBody('main', settings, resolveDialect(settings));
    const text = fc
      .tuple(fc.constantFrom('a', '退', '😀'), fc.integer({ min: 1, max: 120 }))
      .map(([c, n]) => c.repeat(n));
    const turn = fc
      .tuple(text, fc.array(text, { maxLength: 3 }), fc.option(text))
      .map(([question, results, answer]) => [
        user(question),
        ...results.flatMap((result) => toolStep('same', result)),
        ...(answer ? [assistant(answer)] : []),
      ]);
    const property = fc.property(
      fc.array(turn, { maxLength: 6 }),
      fc.array(text, { maxLength: 2 }),
      (turns, results) => {
        const current = [user('Now?'), ...results.flatMap((result) => toolStep('same', result))];
        const messages = [...turns.flat(), ...current];
        const least = tokensOf(fitHistory(current, 0));
        for (let budget = 0; budget <= tokensOf(messages); budget++) {
          const fitted = fitHistory(messages, budget);
          const payload = body.render({ instructions: 'Help.', messages: fitted, tools: [] } as any, false);
          const request = JSON.parse([payload].flat().join(''));
          const faults = [
            findViolation(request),
            tokensOf(fitted) > Math.max(budget, least) && 'over budget',
            fitted[0]!.role !== 'user' && 'no opening question',
            textOf(fitted.at(-current.length)!) !== 'Now?' && 'current turn lost',
            everything(fitted).includes('\\ud') && 'character split',
          ].filter(Boolean);
          if (faults.length > 0) throw new Error(`${faults} at ${budget}`);
        }
        expect(fitHistory(messages, tokensOf(messages))).toBe(messages);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 25 });
  });

  it('keeps the goal and the latest turns, and says that some were left out', () => {
    const kept = everything(fitHistory(chat(100), 1000));
    expect(kept).toMatch(/Question 0\..*left out.*Question 95\..*Question 99\..*Now\?/);
    expect(kept).not.toContain('Question 50.');
  });

  it.each([
    ['result', [user('Big?'), ...toolStep('a', filler(50_000)), assistant('Seen.')]],
    ['question', [user(filler(50_000))]],
    ['run of calls', [user('Big?'), ...Array.from({ length: 500 }, () => toolStep('a')).flat(), assistant('Seen.')]],
  ])('does not let one huge old %s push out the rest', (_, huge) => {
    const fitted = fitHistory([...chat(5).slice(0, -1), ...huge, user('Now?')], 2000);
    expect(everything(fitted)).toMatch(/Question 0.*Question 1.*Question 4/);
    expect(tokensOf(fitted)).toBeLessThanOrEqual(2000);
  });

  it('cuts a huge current result with a notice, and spares a small one and the memory', () => {
    const fitted = fitHistory([...chat(3), ...toolStep('a', filler(50_000)), ...toolStep('b', 'small')], 2000);
    expect(everything(fitted)).toMatch(/Question 1.*abc\w*\\n\[The rest was cut.*"small"/);
    expect(tokensOf(fitted)).toBeGreaterThan(1900);
  });

  it('starts the prompt the same way for several turns on end', () => {
    const starts = Array.from({ length: 60 }, (_, n) => textOf(fitHistory(chat(100 + n), 4000)[1]!));
    expect(new Set(starts).size).toBeLessThanOrEqual(6);
  });
});

describe('the context window', () => {
  const refuses =
    (error: object, limit = 0): Handler =>
    (body) =>
      sizeOf(body) > limit ? { status: 400, body: { error } } : 'Hi';

  it('is that of each model in the chain, less the room for the answer', async () => {
    const { ask, upstream, spare, models } = await setUp(
      () => ({ status: 500 }),
      { fallback: 'spare' },
      { context_window: 2000 },
    );
    await ask({ messages: chat(100), maxOutputTokens: 8000 });
    expect(upstream.requests[0].messages).toHaveLength(202);
    expect(spare.requests[0].messages.length).toBeLessThan(36);
    expect(spare.requests[0].max_tokens).toBeLessThan(1300);
    expect(models.get('main')!.contextWindow).toBe(128_000);
  });

  it('refuses a question far beyond it without a call, and takes the next one', async () => {
    const { ask, upstream } = await setUp(() => 'Hi', { context_window: 2000 });
    const huge = user(filler(9000));
    await expect(ask({ messages: [huge] })).rejects.toMatchObject({ error: 'context_overflow' });
    expect(upstream.requests).toEqual([]);
    expect(textOf(await ask({ messages: [huge, user('Shorter?')] }))).toBe('Hi');
  });

  it.each([
    { code: 'context_length_exceeded' },
    { code: '1261' },
    { type: 'exceed_context_size_error' },
    ...[
      'Range of input length should be',
      "This model's maximum context length",
      "is longer than the model's context length",
      'exceeds the maximum allowed input length',
      'maximum prompt length',
      'The input token count exceeds',
      'exceeded model token limit',
      'context window exceeds limit',
      'prompt is too long',
    ].map((message) => ({ message })),
  ])('shrinks once on %j', async (error) => {
    const { ask, upstream } = await setUp(refuses(error), { retries: 2, breaker: { failures: 1 } });
    await expect(ask({ messages: chat(20) })).rejects.toMatchObject({ error: 'context_overflow' });
    expect(upstream.requests).toHaveLength(2);
    expect(sizeOf(upstream.requests[1])).toBeLessThan(sizeOf(upstream.requests[0]) * 0.6);
  });

  it('shrinks to the window that the refusal names', async () => {
    const { ask } = await setUp(refuses({ message: 'maximum context length is 2048 tokens' }, 2048));
    expect(textOf(await ask({ messages: chat(500) }))).toBe('Hi');
  });

  it('does not end a long session for good when it is set far too high', async () => {
    const { ask } = await setUp(refuses({ code: 'context_length_exceeded' }, 4000));
    await expect(ask({ messages: chat(150) })).rejects.toMatchObject({ error: 'context_overflow' });
    expect(textOf(await ask({ messages: chat(151) }))).toBe('Hi');
  });

  it('hands what cannot shrink to a fallback', async () => {
    const { ask, upstream } = await setUp(refuses({ code: 'context_length_exceeded' }), { fallback: 'spare' });
    expect((await ask()).model).toBe('spare');
    expect(upstream.requests).toHaveLength(1);
  });

  it("is Ollama's own default there, since Ollama would cut the prompt silently", async () => {
    const { ask, upstream } = await setUp(() => 'Hi', { dialect: 'ollama' });
    await ask({ messages: chat(300) });
    expect(sizeOf(upstream.requests[0])).toBeLessThan(4096);
    await expect(ask({ messages: [user(filler(4500))] })).rejects.toMatchObject({ error: 'context_overflow' });
  });

  it('is doubted in the log when the upstream read far less than was sent', async () => {
    const { ask, logs } = await setUp(() => ({ text: 'Hi', usage: { prompt_tokens: 2050, completion_tokens: 1 } }));
    await ask({ messages: [user(filler(3000))] });
    expect(logs).toEqual([]);
    await ask({ messages: [user(filler(15_000))] });
    expect(logs).toMatchObject([{ level: 'warn', message: expect.stringContaining('context_window') }]);
  });
});
