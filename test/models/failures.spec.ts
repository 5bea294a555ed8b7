import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { textOf } from '../../src/core/messages.js';
import { Watchdog } from '../../src/models/openai/watchdog.js';
import { chunk, openStream, type Handler } from '../support/upstream.js';
import { hangs, inOrder, setUp, until, user } from './harness.js';

const fails = (status: number, body?: unknown, headers?: Record<string, string>) => () => ({ status, body, headers });
const answers = () => 'Hello there.';
const dropsAfter =
  (...events: string[]): Handler =>
  (_body, _request, response) =>
    void openStream(response, ...events).write(': bye\n\n', () => response.socket!.end());
const failureOf = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('The call succeeded')),
    (error) => error,
  );
const toSpare = { fallback: ['spare'] };

afterEach(() => void jest.restoreAllMocks());

describe('an error status', () => {
  it.each([
    [500, {}, 'upstream_unavailable', 2, /HTTP 500/],
    [502, '<html>Bad gateway</html>', 'upstream_unavailable', 2, /HTTP 502/],
    [429, { error: { code: 'Throttling', message: 'Too many tokens' } }, 'upstream_unavailable', 2, /Throttling/],
    [429, { error: { message: 'maximum context length per minute' } }, 'upstream_unavailable', 2, /HTTP 429/],
    [429, { code: 'PrepaidBillOverdue' }, 'upstream_rejected', 1, /balance/],
    [401, { error: { code: 'invalid_api_key' } }, 'upstream_rejected', 1, /invalid_api_key.*api_key/],
    [403, {}, 'upstream_rejected', 1, /api_key/],
    [404, '', 'upstream_rejected', 1, /base_url/],
    [308, '', 'upstream_rejected', 1, /redirects/],
    [400, { message: 'x unsupported', code: 'wrong_api_format' }, 'upstream_rejected', 1, /wrong_api_format/],
    [422, { detail: [{ loc: ['body', 'max_completion_tokens'] }] }, 'upstream_rejected', 1, /max_tokens_field/],
    [400, [{ error: { code: 400, status: 'INVALID_ARGUMENT' } }], 'upstream_rejected', 1, /INVALID_ARGUMENT/],
    [400, { error: { code: 'data_inspection_failed' } }, 'content_filtered', 1, /moderation/],
    [400, { error: { code: 'content_filter' } }, 'content_filtered', 1, /moderation/],
  ])('%d with %j is %s after %d attempts', async (status, body, error, attempts, message) => {
    const { ask, upstream } = await setUp(fails(status, body, { 'retry-after-ms': '1' }), { retries: 1 });
    expect(await failureOf(ask())).toMatchObject({ error, message: expect.stringMatching(message), backOff: false });
    expect(upstream.requests).toHaveLength(attempts);
  });

  it('shows its body only in the debug log, and the key nowhere', async () => {
    const body = {
      error: { code: 'sk-secret-key', message: `Bad key sk-secret-key for "my salary" ${'x'.repeat(99_000)}` },
    };
    const { ask, logs, spans } = await setUp(fails(401, body), { api_key: 'sk-secret-key' });
    const error = await failureOf(ask({ messages: [user('my salary')] }));
    const [debug] = logs.filter(({ level }) => level === 'debug');
    expect(inspect([error, spans, logs.filter((log) => log !== debug)], { depth: 9 })).not.toMatch(/sk-secret|salary/);
    expect(debug!.fields.body).toContain('Bad key [redacted]');
    expect(debug!.fields.body).toHaveLength(2000);
  });

  it('is not needed to fail: a web page and a closed port do too', async () => {
    const { ask, spare } = await setUp(fails(200, '<html>', { 'content-type': 'text/html' }));
    await expect(ask()).rejects.toThrow(/base_url/);
    await spare.close();
    expect(await failureOf(ask({}, 'spare'))).toMatchObject({
      error: 'upstream_unavailable',
      message: expect.stringContaining('ECONNREFUSED'),
      retryAfterMs: 1000,
    });
  });
});

describe('retries', () => {
  it.each([
    ['after the headers', [], 0],
    ['after some text', [chunk({ content: 'Hel' })], 1],
    ['inside a call', [chunk({ tool_calls: [{ index: 0, id: 'a', function: { name: 'f', arguments: '{' } }] })], 0],
  ])('start afresh when the connection drops %s', async (_, events, resets) => {
    const { listen, shown, deltas } = await setUp(inOrder(dropsAfter(...events), answers), { retries: 1 });
    expect((await listen()).blocks).toEqual([{ type: 'text', text: 'Hello there.' }]);
    expect(shown()).toBe('Hello there.');
    expect(deltas.filter(({ type }) => type === 'text.reset')).toHaveLength(resets);
  });

  it('pass on a Retry-After of days instead of waiting', async () => {
    const { ask, upstream } = await setUp(fails(429, {}, { 'retry-after': '250000' }), { retries: 2 });
    expect(await failureOf(ask())).toMatchObject({ error: 'upstream_unavailable', retryAfterMs: 250_000_000 });
    expect(upstream.requests).toHaveLength(1);
  });

  it('give way to a fallback rather than wait long', async () => {
    const { ask, upstream } = await setUp(fails(429, {}, { 'retry-after': '20' }), { retries: 2, ...toSpare });
    expect((await ask()).model).toBe('spare');
    expect(upstream.requests).toHaveLength(1);
  });

  it('stop waiting on abort', async () => {
    const { ask, logs } = await setUp(fails(429, {}, { 'retry-after': '60' }), { retries: 2 });
    const controller = new AbortController();
    const failure = failureOf(ask({ signal: controller.signal, deadline: Date.now() + 600_000 }));
    await until(() => logs.length);
    controller.abort('reason');
    expect(await failure).toBe('reason');
  });

  it('share one span, which holds the priced usage', async () => {
    const { listen, spans } = await setUp(inOrder(fails(503), answers), { retries: 1, price: { input: 2, output: 8 } });
    const usage = { inputTokens: 10, outputTokens: 5, cost: 0.00006 };
    expect((await listen()).usage).toEqual(usage);
    expect(spans.map(({ span }) => span.operation.kind)).toEqual(['format', 'format', 'model']);
    expect(spans[0]!.span.parent).toBe(spans[2]!.span);
    expect(spans[2]!.outcome).toMatchObject({ status: 'stop', usage, firstTokenMs: expect.any(Number) });
  });
});

describe('a fallback', () => {
  it.each([
    ['a 500', fails(500)],
    ['a 401', fails(401)],
    ['half an answer', dropsAfter(chunk({ content: 'Hel' }))],
  ])('answers after %s', async (_, handler) => {
    const { listen, shown } = await setUp(handler, toSpare);
    expect((await listen()).model).toBe('spare');
    expect(shown()).toBe('From the spare.');
  });

  it('is not asked what moderation refused', async () => {
    const { ask, spare } = await setUp(fails(400, { code: 'DataInspectionFailed' }), toSpare);
    expect((await failureOf(ask())).error).toBe('content_filtered');
    expect(spare.requests).toEqual([]);
  });

  it('may point back, and the passing failure is the one reported', async () => {
    const { ask, upstream, spare } = await setUp(fails(401), toSpare, { fallback: ['main'] });
    spare.handler = fails(503);
    const error = await failureOf(ask());
    expect(error).toMatchObject({ error: 'upstream_unavailable', message: expect.stringMatching(/401.*503/) });
    expect([upstream.requests.length, spare.requests.length]).toEqual([1, 1]);
  });
});

describe('time limits', () => {
  const repeats =
    (first: string, again: string): Handler =>
    (_body, _request, response) => {
      const timer = setInterval(() => response.write(again), 5);
      openStream(response, first).on('close', () => clearInterval(timer));
    };
  const word = chunk({ content: 'word ' });

  it.each([
    ['first_token', hangs],
    ['first_token', repeats(chunk({ role: 'assistant', content: '' }), ': keep-alive\n\n')],
    ['between_tokens', repeats(word, ': keep-alive\n\n')],
    ['total', repeats(word, word)],
  ])('end a call at %s', async (limit, handler) => {
    const { listen } = await setUp(handler, { timeouts: { [limit]: '100ms' } });
    await expect(listen()).rejects.toThrow(`timeouts.${limit}`);
  });

  it('end only the slow call, and hand it to the fallback without a retry', async () => {
    const handler: Handler = (body) => (body.messages[1].content === 'slow' ? undefined : 'Hi');
    const { ask, upstream } = await setUp(handler, { timeouts: { total: '1s' }, retries: 2, ...toSpare });
    const replies = await Promise.all([ask({ messages: [user('slow')] }), ask()]);
    expect([...replies, await ask()].map(({ model }) => model)).toEqual(['spare', 'main', 'main']);
    expect(upstream.requests).toHaveLength(3);
  });

  it.each([
    ['leave a fallback a third of the run', true, [], 40],
    ['let a lone model think', false, [], 600],
    ['count thinking as output', true, [30, 30, 30], 130],
    ['notice a lone model stalling', false, [1], 121],
  ])('by default %s', (_, hasFallback, outputs, expected) => {
    jest.useFakeTimers({ now: 0 });
    try {
      let expiredAt = 0;
      const watchdog = new Watchdog(
        { total: 600_000 },
        { deadline: 60_000, hasFallback },
        () => (expiredAt = Date.now()),
      );
      for (const pause of outputs) {
        jest.advanceTimersByTime(pause * 1000);
        watchdog.noteOutput();
      }
      jest.runAllTimers();
      expect(expiredAt).toBe(expected * 1000);
    } finally {
      jest.useRealTimers();
    }
  });
});

describe('abort', () => {
  it('mid-stream closes the connection and throws the reason', async () => {
    let closed = false;
    const { listen, spare } = await setUp((_body, _request, response) => {
      openStream(response, chunk({ content: 'Hel' })).on('close', () => (closed = true));
    }, toSpare);
    const controller = new AbortController();
    const reason = new Error('Cancelled');
    expect(await failureOf(listen({ signal: controller.signal, emit: () => controller.abort(reason) }))).toBe(reason);
    await until(() => closed);
    expect(spare.requests).toEqual([]);
  });

  it('leaves no listener on the signal, and calls share a few connections', async () => {
    const sockets = new Set();
    const { ask, listen } = await setUp((_body, { socket }) => (sockets.add(socket), 'Hi'), { max_concurrency: 1 });
    const { signal } = new AbortController();
    for (let step = 0; step < 25; step++) await Promise.all([ask({ signal }), listen({ signal })]);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    expect(sockets.size).toBeLessThan(10);
  });
});

describe('the breaker', () => {
  it('opens on the fifth failure in a row, however far apart they come', async () => {
    const { ask, upstream } = await setUp(inOrder(fails(500), answers, fails(500)));
    await failureOf(ask());
    await ask();
    const backOffs = [];
    for (let failure = 1; failure <= 6; failure++) {
      backOffs.push((await failureOf(ask())).backOff);
      jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 30_000);
    }
    expect(backOffs).toEqual([false, false, false, false, true, true]);
    expect(upstream.requests).toHaveLength(7);
  });

  it('counts streams that die, and ends the retries', async () => {
    const { listen, upstream } = await setUp(dropsAfter(chunk({ content: 'Hel' })), {
      breaker: { failures: 2 },
      retries: 5,
    });
    const error = await failureOf(listen());
    expect(error.backOff).toBe(true);
    expect(error.retryAfterMs).toBeGreaterThan(20_000);
    expect(upstream.requests).toHaveLength(2);
  });

  it('ignores refusals', async () => {
    const { ask } = await setUp(inOrder(fails(400), fails(401), answers), { breaker: { failures: 1 } });
    await failureOf(ask());
    await failureOf(ask());
    expect(textOf(await ask())).toBe('Hello there.');
  });

  it("counts a hang that the run's deadline ends", async () => {
    const { ask, upstream } = await setUp(hangs, { breaker: { failures: 1 } });
    const controller = new AbortController();
    const failure = failureOf(ask({ signal: controller.signal }));
    await until(() => upstream.requests.length);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    controller.abort('deadline');
    expect(await failure).toBe('deadline');
    await expect(ask()).rejects.toThrow(/breaker is open/);
  });

  it('lets one probe through, and learns nothing from a cancelled one', async () => {
    const { ask, upstream } = await setUp(inOrder(fails(500), fails(500), hangs, fails(500), answers), {
      breaker: { failures: 2, reset: '50ms' },
    });
    await failureOf(ask());
    await failureOf(ask());
    await sleep(60);
    const controller = new AbortController();
    const probe = failureOf(ask({ signal: controller.signal }));
    await until(() => upstream.requests.length === 3);
    await expect(ask()).rejects.toThrow(/breaker is open/);
    controller.abort();
    await probe;

    expect(await failureOf(ask())).toMatchObject({ backOff: true, message: expect.stringContaining('HTTP 500') });
    await sleep(60);
    await ask();
    expect(await Promise.all([ask(), ask()])).toHaveLength(2);
  });

  it('is shared by chains, which back off only when every model does', async () => {
    const breaker = { failures: 1 };
    const { ask, spare } = await setUp(fails(500), { breaker, ...toSpare }, { breaker: { failures: 2 } });
    spare.handler = fails(500);
    expect((await failureOf(ask())).backOff).toBe(false);
    await failureOf(ask({}, 'spare'));
    expect((await failureOf(ask())).backOff).toBe(true);
    expect(spare.requests).toHaveLength(2);
  });
});

describe('the queue', () => {
  it('serves in order, refuses past its limit, and frees the place of a call that leaves', async () => {
    let release!: (text: string) => void;
    const held = new Promise<string>((resolve) => (release = resolve));
    const { ask, upstream } = await setUp(() => held, { max_concurrency: 1, max_queue: 2 });
    const say = (text: string, signal = new AbortController().signal) => ask({ messages: [user(text)], signal });
    const controller = new AbortController();
    const first = say('first');
    const leaver = failureOf(say('leaver', controller.signal));
    const second = say('second');
    expect(await failureOf(say('refused'))).toMatchObject({
      error: 'upstream_busy',
      backOff: true,
      retryAfterMs: 1000,
    });
    controller.abort('left');
    expect(await leaver).toBe('left');
    const third = say('third');
    release('Hi');
    await Promise.all([first, second, third]);
    expect(upstream.requests.map(({ messages }) => messages[1].content)).toEqual(['first', 'second', 'third']);
  });
});
