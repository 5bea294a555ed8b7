import { getEventListeners } from 'node:events';
import { jest } from '@jest/globals';
import type { ErrorName } from '../../src/core/errors.js';
import { streamedText, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { chunk, openStream } from '../support/upstream.js';
import { expectError, hang, instructions, lookUp, messagesOf, newSession, useShop } from './shop.js';

const busy = 'We are busy. Please try again shortly.';
const overflow = { status: 400, body: { error: { code: 'context_length_exceeded', message: 'Too long.' } } };
const moderated = { status: 400, body: { error: { code: 'content_filter', message: 'Filtered.' } } };

describe.each(stores)('on the $name store', (store) => {
  const shop = useShop(store, {
    brief: { max_steps: 2 },
    tireless: { max_steps: 50 },
    hurried: { timeout: '300ms' },
    impatient: { model: 'impatient' },
    hasty: { tools: ['get_order_hastily'] },
    terse: { max_output_tokens: 7 },
    thrifty: { max_tokens: 20 },
    frugal: { model: 'priced', max_cost: 0.03 },
    wide: { max_tool_result_bytes: 1000 },
    forgetful: { model: 'small' },
    retrying: { model: 'retrying' },
    polite: { fallback_reply: busy, max_steps: 2 },
  });
  let session_id: string;
  beforeEach(() => void (session_id = newSession()));

  const ask = (agent: string, content = 'Where is my order?') => shop.gateway.query({ session_id, agent, content });
  const statusesOf = (run: any) => run.tool_calls.map(({ status }: any) => status);

  /** Resolves to the failed run. */
  async function expectFailure(agent: string, error: ErrorName, message?: RegExp, content?: string) {
    const answer = await ask(agent, content);
    expectError(answer, error, message);
    expect(answer.data).toMatchObject({ session_id, status: 'failed', error: { error, code: answer.body.code } });
    return answer.data;
  }

  describe('a limit ends the run, and the session goes on', () => {
    it.each([
      ['orders', 10],
      ['brief', 2],
    ])('the steps of %s: %d', async (agent, steps) => {
      shop.script(lookUp());
      const run = await expectFailure(agent, 'step_limit', /max_steps/);
      expect(statusesOf(run)).toEqual([...Array(steps - 1).fill('ok'), 'not_run']);
      expect([shop.upstream.requests.length, shop.calls.length]).toEqual([steps, steps - 1]);
      expect((await shop.expectNextTurn(session_id)).findLast(({ role }) => role === 'tool').content).toMatch(
        /not run/i,
      );
    });

    it('the deadline, while the model thinks', async () => {
      shop.script(hang());
      await expectFailure('hurried', 'run_timeout', /timeout/);
      await shop.expectNextTurn(session_id);
    });

    it('the deadline, while a tool works', async () => {
      shop.script(lookUp());
      shop.serve = hang();
      expect(statusesOf(await expectFailure('hurried', 'run_timeout'))).not.toContain('ok');
      await shop.expectNextTurn(session_id);
    });

    it("a model call's time-out", async () => {
      shop.script(hang((response) => openStream(response, ': keep-alive\n\n')));
      await expectFailure('impatient', 'upstream_unavailable');
      await shop.expectNextTurn(session_id);
    });

    it('output tokens', async () => {
      shop.script({ text: 'Your order is', finish: 'length' });
      expect((await expectFailure('terse', 'output_limit', /max_output_tokens/)).content).toBe('Your order is');
      expect(shop.upstream.requests[0].max_tokens).toBe(7);
      await shop.expectNextTurn(session_id);
    });

    it('output tokens that all went on thinking', async () => {
      shop.script({ reasoning: 'Let me see', finish: 'length' });
      await expectFailure('terse', 'output_limit');
      await shop.expectNextTurn(session_id);
    });

    it.each([
      ['thrifty', 'token_limit', /max_tokens/],
      ['frugal', 'cost_limit', /max_cost/],
    ] as const)('the budget of %s', async (agent, error, setting) => {
      shop.script(lookUp());
      const run = await expectFailure(agent, error, setting);
      expect(statusesOf(run)).toEqual(['ok', 'not_run']);
      expect(run.usage).toMatchObject({ input_tokens: 20, output_tokens: 10 });
      await shop.expectNextTurn(session_id);
      expect((await ask(agent, 'A new run has a new budget.')).status).toBe(200);
    });

    it('three tool errors in a row, of any kind', async () => {
      shop.serve = (_call, _request, response) => void response.writeHead(500).end();
      const call = (name: string, given: string) => ({ calls: [{ name, arguments: given }] });
      shop.script(lookUp(), call('no.such tool', '{}'), call('get_order', '{"order_id":"12'), 'Never asked.');
      expect(statusesOf(await expectFailure('orders', 'tool_error_limit'))).toEqual(['error', 'error', 'error']);
      expect(shop.calls).toHaveLength(1);
      await shop.expectNextTurn(session_id);
    });
  });

  describe('the model reads what became of its call', () => {
    it('invalid arguments, which count as errors only while they come in a row', async () => {
      const invalid = { calls: [{ name: 'get_order', arguments: { order: 1 } }] };
      shop.script(invalid, invalid, lookUp(), invalid, invalid, 'Found it.');
      const { data } = await ask('orders');
      expect([data.content, statusesOf(data)]).toEqual(['Found it.', ['error', 'error', 'ok', 'error', 'error']]);
      expect(shop.prompt.at(-1).content).toContain('order_id');
      expect(shop.calls).toHaveLength(1);
    });

    it("a tool's time-out, which repeats no model call", async () => {
      shop.serve = hang();
      shop.script({ calls: [{ name: 'get_order_hastily', arguments: { order_id: '1' } }] }, 'It is slow today.');
      const { data } = await ask('hasty');
      expect([data.content, statusesOf(data)]).toEqual(['It is slow today.', ['error']]);
      expect(shop.upstream.requests).toHaveLength(2);
      expect(shop.prompt.at(-1).content).toMatch(/did not finish/);
      await shop.expectNextTurn(session_id);
    });

    it('an empty result', async () => {
      shop.serve = (_call, _request, response) => void response.writeHead(204).end();
      shop.script(lookUp(), 'Nothing there.');
      expect(statusesOf((await ask('orders')).data)).toEqual(['ok']);
      expect(shop.prompt.at(-1)).toMatchObject({ role: 'tool', content: expect.stringMatching(/\w/) });
    });

    it.each([
      ['orders', 1024 * 1024],
      ['wide', 1000],
    ])('a result of %s, cut at %d bytes with a notice', async (agent, bytes) => {
      shop.serve = () => JSON.stringify('😀'.repeat(bytes / 2));
      shop.script(lookUp(), 'That is long.');
      expect(statusesOf((await ask(agent)).data)).toEqual(['ok']);
      expect(shop.prompt.at(-1).content.slice(-300)).toMatch(/cut|shortened|left out/i);
      const stored = Buffer.byteLength((await messagesOf(shop.gateway, session_id))[2].content);
      expect(Math.abs(stored - bytes)).toBeLessThan(200);
      await shop.expectNextTurn(session_id);
    });
  });

  describe('text that the model refuses is not sent again', () => {
    it.each([
      ['a refused question', moderated, 'content_filtered'],
      ['a filtered answer', { text: 'Well, forbidden', finish: 'content_filter' }, 'content_filtered'],
      ['a question that the upstream finds too long', overflow, 'context_overflow'],
    ] as const)('%s', async (_what, refusal, error) => {
      await ask('orders', 'My name is Ann.');
      shop.script(refusal);
      await expectFailure('orders', error, undefined, 'Something forbidden');
      const prompt = JSON.stringify(await shop.expectNextTurn(session_id));
      expect(prompt).not.toContain('forbidden');
      expect(prompt).toContain('My name is Ann.');
    });

    it("a tool's result", async () => {
      shop.serve = () => '"forbidden"';
      shop.script(lookUp(), moderated);
      expect(statusesOf(await expectFailure('orders', 'content_filtered'))).toEqual(['ok']);
      expect(JSON.stringify(await shop.expectNextTurn(session_id))).not.toContain('forbidden');
    });

    it('a first question that is larger than the context window', async () => {
      await expectFailure('forgetful', 'context_overflow', undefined, 'enormous '.repeat(2000));
      expect(JSON.stringify(await shop.expectNextTurn(session_id))).not.toContain('enormous');
    });
  });

  describe('the prompt', () => {
    it('drops whole turns to fit the window, keeps the goal, and leaves the stored history whole', async () => {
      shop.script(({ messages }) => (messages.at(-1).role === 'user' ? lookUp() : 'Noted.'));
      await ask('forgetful', 'My goal is a refund.');
      for (let turn = 1; turn <= 20; turn++) {
        expect((await ask('forgetful', `Turn ${turn}. ${'word '.repeat(60 + turn)}`)).status).toBe(200);
        expect(shop.prompt[1].content).toContain('My goal is a refund.');
        expect(JSON.stringify(shop.prompt.map(({ content }) => content)).length).toBeLessThan(2000 * 3);
      }
      expect(JSON.stringify(shop.prompt)).not.toContain('Turn 1.');
      expect(JSON.stringify(shop.prompt)).toContain('Turn 19.');
      expect(await messagesOf(shop.gateway, session_id)).toHaveLength(21 * 4);
    });

    it("tells the date in the caller's time zone, and only ever grows at its end", async () => {
      // These zones are 25 hours apart, so their dates always differ.
      for (const time_zone of ['Pacific/Kiritimati', 'Pacific/Pago_Pago', undefined]) {
        const today = () => new Date().toLocaleDateString('sv', { timeZone: time_zone ?? 'UTC' });
        const before = today();
        shop.script(lookUp(), 'Tomorrow.');
        await shop.gateway.query({ session_id, content: 'When?', time_zone });
        const { content } = shop.prompt.findLast(({ role }) => role === 'user');
        expect(content).toMatch(new RegExp(`${before}|${today()}`));
        expect(content).toContain(time_zone ?? 'UTC');
      }
      expect(shop.prompt[0].content).toBe(instructions);
      for (const { messages, tools } of shop.upstream.requests) {
        expect(JSON.stringify(shop.prompt.slice(0, messages.length))).toBe(JSON.stringify(messages));
        expect(JSON.stringify(tools)).toBe(JSON.stringify(shop.upstream.requests[0].tools));
      }
      expect((await messagesOf(shop.gateway, session_id))[0].content).toBe('When?');
    });
  });

  describe('when the model fails', () => {
    it('the caller gets a 503 that shows which tools ran', async () => {
      shop.script(lookUp(), { status: 500 });
      expect(statusesOf(await expectFailure('orders', 'upstream_unavailable'))).toEqual(['ok']);
      await shop.expectNextTurn(session_id);
    });

    it('its 401 is not passed on as ours, nor its words', async () => {
      shop.script({ status: 401, body: { error: { message: 'Incorrect API key sk-private' } } });
      expect(JSON.stringify(await expectFailure('orders', 'upstream_rejected'))).not.toContain('sk-private');
      await shop.expectNextTurn(session_id);
    });

    it('fallback_reply answers, marked as degraded', async () => {
      shop.script({ status: 503 });
      const { status, data } = await ask('polite');
      expect([status, data.status, data.content, data.degraded]).toEqual([200, 'completed', busy, true]);
      await shop.expectNextTurn(session_id);
    });

    it('fallback_reply takes the place of the half answer in a stream', async () => {
      const model = hang((response) => openStream(response, chunk({ content: 'Half an' })));
      shop.script(model);
      const stream = await shop.gateway.stream('/agent/stream', { session_id, agent: 'polite', content: 'Where?' });
      await until(() => streamedText(stream.events));
      (await model.reached).destroy();
      expect(streamedText(await stream.done)).toBe(busy);
      expect(stream.events.at(-1)!.data.data).toMatchObject({ content: busy, degraded: true });
    });

    it('fallback_reply does not hide a limit', async () => {
      shop.script(lookUp());
      await expectFailure('polite', 'step_limit');
    });

    it('one call is retried, with neither its text nor an earlier tool doubled', async () => {
      const model = hang((response) => openStream(response, chunk({ content: 'It has' })));
      shop.script({ ...lookUp(), text: 'Looking. ' }, model, 'It has shipped.');
      const stream = await shop.gateway.stream('/agent/stream', { session_id, agent: 'retrying', content: 'Where?' });
      await until(() => streamedText(stream.events) === 'Looking. It has');
      (await model.reached).destroy();

      expect(streamedText(await stream.done)).toBe('Looking. It has shipped.');
      expect(stream.events.at(-1)!.data.data.content).toBe('It has shipped.');
      expect([shop.upstream.requests.length, shop.calls.length]).toEqual([3, 1]);
    });
  });

  it('piles up no abort listeners in a run of 50 steps', async () => {
    const listening = jest.spyOn(EventTarget.prototype, 'addEventListener');
    const counts: number[] = [];
    shop.script(() => {
      const signals = [...new Set(listening.mock.contexts)] as EventTarget[];
      counts.push(Math.max(...signals.map((signal) => getEventListeners(signal, 'abort').length)));
      return counts.length < 50 ? lookUp() : 'Done.';
    });
    const { data } = await ask('tireless').finally(() => listening.mockRestore());
    expect(data.content).toBe('Done.');
    expect(counts[1]).toBeGreaterThan(0);
    expect(counts.at(-1)).toBeLessThanOrEqual(counts[1]!);
  });
});
