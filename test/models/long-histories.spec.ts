import fc from 'fast-check';
import { modelSchema } from '../../src/config/model-schema.js';
import type { Message } from '../../src/core/messages.js';
import { historyTokens, tokensOf } from '../../src/models/estimates.js';
import { resolveDialect } from '../../src/models/openai/dialects.js';
import { RequestBody } from '../../src/models/openai/request-body.js';
import { tidyTurns } from '../../src/models/openai/turns.js';
import { bySettledTurns } from '../../src/models/settled-turns.js';
import { findViolation } from '../support/upstream.js';
import { assistant, setUp, toolStep, user } from './harness.js';

const turns: Record<string, () => Message[]> = {
  plain: () => [user('你好 "there"'), assistant('Hello.')],
  tool: () => [user('Look.'), ...toolStep('call_0'), assistant('Found.')],
  foreign: () => [user('Look.'), ...toolStep('a.b', 'done', 'spare'), assistant('Found.')],
  unanswered: () => [user('Hello?')],
  empty: () => [user('Hello?'), assistant(' ')],
  interrupted: () => [user('Look.'), ...toolStep('c00000003')],
};

it('sends a growing, branching or trimmed history as if it had never seen any of it', () => {
  const settings = modelSchema.parse({ base_url: 'http://localhost/v1', model: 'm' });
  const writer = () => new RequestBody('main', settings, resolveDialect(settings));
  const render = (body: RequestBody, messages: Message[]) =>
    [body.render({ instructions: 'Help.', messages, tools: [] } as any, false)].flat().join('');
  const moves = fc.array(fc.constantFrom(...Object.keys(turns), 'plain', 'tool', 'tool', 'branch', 'trim'), {
    minLength: 40,
    maxLength: 90,
  });

  const sameAsNew = fc.property(moves, (list) => {
    const used = writer();
    let history: Message[] = [];
    for (const move of list) {
      const start = history.findLastIndex(
        ({ role }, index) => role === 'user' && index < (move === 'trim' ? 5 : history.length - 6),
      );
      if (move === 'trim') history = history.slice(Math.max(start, 0));
      else if (move === 'branch') history = history.slice(0, Math.max(start, 0));
      else history = [...history, ...turns[move]!()];
      const messages = [...history, user('Now?')];
      const json = render(used, messages);
      expect(json).toBe(render(writer(), messages));
      expect(findViolation(JSON.parse(json))).toBeUndefined();
      expect(JSON.parse(json).messages).toHaveLength(1 + tidyTurns(messages, true).length);
      expect(historyTokens(messages)).toBe(tokensOf(messages));
    }
  });
  fc.assert(sameAsNew, { seed: 1, numRuns: 15 });
});

it.each(['generic', 'openai', 'mistral'])(
  'gives each of several sessions the plain rendering of its history, and never changes a body in flight (%s)',
  (preset) => {
    const settings = modelSchema.parse({ base_url: 'http://localhost/v1', model: 'm', dialect: { preset } });
    const writer = () => new RequestBody('main', settings, resolveDialect(settings));
    const render = (body: RequestBody, messages: Message[]) =>
      [body.render({ instructions: 'Help.', messages, tools: [] } as any, false)].flat();
    const plain = Object.assign(writer() as any, { split: (rest: Message[]) => ({ rest }) });
    const move = fc.constantFrom(...Object.keys(turns), 'plain', 'tool', 'tool', 'fork', 'edit');
    const moves = fc.array(fc.tuple(fc.nat(2), move), { minLength: 120, maxLength: 160 });

    const sameAsPlain = fc.property(moves, (list) => {
      const cached = writer();
      const sessions: Message[][] = [[], [], []];
      const bodies = list.map(([session, name], count) => {
        const history = sessions[session]!;
        if (name === 'fork') sessions[session] = sessions[(session + 1) % 3]!;
        else if (name === 'edit') sessions[session] = [user(`First ${count}.`), ...history.slice(1)];
        else sessions[session] = [...history, user(`Turn ${count} of ${session}.`), ...turns[name]!().slice(1)];
        const messages = [...sessions[session], user('Now?')];
        return { sent: render(cached, messages), wanted: render(plain, messages).join('') };
      });
      expect(bodies.some(({ sent }) => sent.length > 1)).toBe(true);
      for (const { sent, wanted } of bodies) expect(sent.join('')).toBe(wanted);
    });
    fc.assert(sameAsPlain, { seed: 1, numRuns: 10 });
  },
);

it('works through each settled message once, however many turns follow', () => {
  let seen = 0;
  const split = bySettledTurns((_earlier, more) => (seen += more.length));
  let history: Message[] = [];
  for (let count = 0; count < 400; count++) {
    history = [...history, ...turns.tool!()];
    const { rest } = split([...history, user('Now?')]);
    expect([seen + rest.length, rest.length < 40]).toEqual([history.length + 1, true]);
  }
});

it('sends a long history with its length, and again on a retry', async () => {
  const lengths: unknown[] = [];
  const { ask, upstream } = await setUp(
    (_body, { headers }) =>
      lengths.push(headers['content-length']) > 1 ? 'Hello.' : { status: 503, headers: { 'retry-after-ms': '1' } },
    { retries: 1 },
  );
  await ask({ messages: [...Array.from({ length: 500 }, turns.plain!).flat(), user('Now?')] });
  expect(upstream.requests.map(({ messages }) => messages.length)).toEqual([1002, 1002]);
  expect(lengths).toEqual(upstream.requests.map((body) => String(Buffer.byteLength(JSON.stringify(body)))));
});
