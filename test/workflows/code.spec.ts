import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { parse } from 'yaml';
import { Agent, type AgentDefinition, AgentGatewayModule, type Turn } from '../../src/index.js';
import { Gate } from '../support/backend.js';
import { Client, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { decide, inTurn, json, kept, outage, scene, type Setting, setUp, stepsOf, toolsOf } from './harness.js';

/** A Nest application in which a class with this definition is the agent `flow`. */
async function withClass(definition: AgentDefinition, setting: Setting) {
  @Agent('flow')
  class Flow {}
  Object.assign(Flow.prototype, definition);
  const set = await scene(setting);
  const options = { config: set.configOf(setting.agents), env: { ...set.env, LOG_LEVEL: 'silent' } };
  const module = Test.createTestingModule({ imports: [AgentGatewayModule.forRoot(options)], providers: [Flow] });
  const app = kept((await module.compile()).createNestApplication(new FastifyAdapter()));
  await app.listen(0, '127.0.0.1');
  const client = new Client(await app.getUrl());
  return { ...set, ask: (content = 'Go.') => client.query({ agent: 'flow', session_id: 's', content }) };
}

describe('a workflow in a class', () => {
  const parts = { a: json({ kind: 'x', list: [1, 2] }), b: (input: string) => `B saw ${input.length}.` };
  const shaped = { a: { output_schema: { type: 'object' } } };

  it.each<[string, AgentDefinition]>([
    [
      `{ pipeline: [b, a, b], stop_when: "output.structured.kind == 'x'" }`,
      { pipeline: ['b', 'a', 'b'], stopWhen: ({ output }) => output?.structured?.kind === 'x' },
    ],
    [
      `graph:
        a: { agent: a }
        never: { agent: b, needs: a, when: false }
        each: { agent: b, needs: a, for_each: steps.a.structured.list, input: { part: item } }`,
      {
        graph: {
          a: { agent: 'a' },
          never: { agent: 'b', needs: ['a'], when: async () => false },
          each: {
            agent: 'b',
            needs: ['a'],
            for_each: ({ steps }) => steps.a!.structured!.list,
            input: { part: ({ item }) => item },
          },
        },
      },
    ],
    [
      'debate: { agents: [a, b], max_rounds: 2, judge: b }',
      { debate: { agents: ['a', 'b'], max_rounds: 2, judge: 'b' } },
    ],
  ])('does the same as %s', async (yaml, definition) => {
    const fromFile = await setUp({ agents: { flow: parse(yaml), ...shaped }, parts });
    const fromClass = await withClass(definition, { agents: shaped, parts });
    const { content, structured, steps, stop_reason, usage } = (await fromFile.ask()).data;
    expect(steps.length).toBeGreaterThan(1);
    expect((await fromClass.ask()).data).toMatchObject({ content, structured, steps, stop_reason, usage });
  });

  it("routes by a confidence in a reply's metadata, and gathers with a function", async () => {
    const { ask } = await withClass(
      {
        graph: {
          guess: { agent: 'guess' },
          b: { agent: 'b', needs: ['guess'], when: 'steps.guess.metadata.confidence < 0.5' },
          all: { needs: ['guess', 'b'], function: ({ steps }) => ({ second: steps.b!.status }) },
        },
      },
      {
        parts,
        agents: { guess: { reply: ({ input }: Turn) => ({ content: '', metadata: { confidence: Number(input) } }) } },
      },
    );
    expect((await ask('0.9')).data.structured).toEqual({ second: 'skipped' });
    expect((await ask('0.1')).data.structured).toEqual({ second: 'completed' });
  });

  it('calls reply() on its instance', async () => {
    const definition = {
      description: 'Mine.',
      reply(turn: Turn) {
        return turn.generate('draft', 'You are b.', this.description);
      },
    };
    expect((await (await withClass(definition, { parts })).ask()).data.content).toBe('B saw 5.');
  });
});

const replying = (reply: (turn: Turn) => unknown, setting: Setting = {}) =>
  setUp({ parts: { a: 'A.' }, ...setting, agents: { flow: { reply, tools: ['refund', 'payout', 'ask_user'] } } });

describe.each(stores)('a reply() on the $name store', (store) => {
  it('repeats no step when it is called again, and sees a caught failure fail again', async () => {
    const seen: unknown[] = [];
    let draws = 0;
    const reply = async (turn: Turn) => {
      const draw = await turn.step('draw', () => ({ number: ++draws, long: 9007199254740993n, at: new Date(0) }));
      const asked = await turn.ask('ask', 'a', 'Hello.');
      const failure = await turn.ask('flaky', 'b', 'Hello.').catch(({ error }) => error);
      const written = await turn.generate('write', 'You are a.', 'Write.');
      const refunded = await turn.call('refund', 'refund', { order: 1 });
      seen.push([draw, asked.content, failure, written.content, refunded]);
      return (await turn.call('pay', 'payout', { order: 2 })).status;
    };
    const { ask, gateway, ledger, upstream } = await replying(reply, {
      store,
      parts: { a: 'A.', b: inTurn(outage, 'B.') },
    });
    const [approval] = (await ask()).data.pending;
    expect(approval).toMatchObject({ agent: 'flow', tool: 'payout', arguments: { order: 2 } });
    const { data } = await decide(gateway, approval);
    expect([data.content, ledger(), upstream.requests.length]).toEqual(['ok', ['refund', 'payout'], 3]);
    const draw = { number: 1, long: 9007199254740993n, at: '1970-01-01T00:00:00.000Z' };
    expect(seen).toEqual(
      Array(2).fill([draw, 'A.', 'upstream_unavailable', 'A.', { status: 'ok', text: '{"ok":true}' }]),
    );
  });

  it.each<[string, (turn: Turn) => unknown]>([
    [
      'catches errors',
      (turn) =>
        turn.call('pay', 'payout', {}).then(
          () => 'Paid.',
          () => 'Swallowed.',
        ),
    ],
    ['does not wait for the call', (turn) => (void turn.call('pay', 'payout', {}), 'Paid.')],
  ])('cannot swallow a pause when it %s', async (_how, reply) => {
    const { ask, gateway, ledger } = await replying(reply, { store });
    const { status, data } = await ask();
    expect([status, data.status, ledger()]).toEqual([202, 'waiting', []]);
    expect([(await decide(gateway, data.pending[0])).data.content, ledger()]).toEqual(['Paid.', ['payout']]);
  });

  it.each<[string, (turn: Turn, gate: Gate) => Promise<unknown>]>([
    ['catches errors', (turn) => turn.ask('ask', 'a', 'Hello.').catch(() => undefined)],
    ['ignores its signal', (_turn, gate) => gate.pass()],
    ['ignores its signal in a step', (turn, gate) => turn.step('wait', gate.pass).catch(() => undefined)],
  ])('cannot swallow a cancellation when it %s', async (_how, wait) => {
    const gate = new Gate();
    const reply = async (turn: Turn) => {
      await wait(turn, gate);
      return (await turn.call('refund', 'refund', {})).text;
    };
    const { gateway, ledger } = await replying(reply, { store, parts: { a: gate.before('A.') } });
    const { run_id: id } = (await gateway.post('/agent/runs', { content: 'Go.' })).data;
    await gate.reached;
    await gateway.post(`/runs/${id}/cancel`);
    await until(async () => (await gateway.get(`/runs/${id}`)).data.status === 'cancelled');
    gate.open();
    expect([toolsOf((await gateway.get(`/runs/${id}`)).data), ledger()]).toEqual([[], []]);
  });
});

describe('a reply()', () => {
  it('can ask the user', async () => {
    const { ask } = await replying(async (turn) => (await turn.call('which', 'ask_user', { question: 'Which?' })).text);
    expect((await ask()).data.pending).toMatchObject([{ kind: 'question', question: 'Which?' }]);
    expect((await ask('The red one.')).data.content).toContain('The red one.');
  });

  it('may await a step long after it has failed', async () => {
    const gate = new Gate();
    const reply = async (turn: Turn) => {
      const early = [turn.ask('bad', 'b', 'Hello.'), turn.step('worse', () => Promise.reject(new Error('Oops.')))];
      await turn.ask('slow', 'a', 'Hello.');
      return (await Promise.allSettled(early)).map(({ status }) => status).join();
    };
    const { ask, gateway } = await replying(reply, { parts: { a: gate.before('A.'), b: outage } });
    const asked = ask();
    await until(() => gateway.logs.some(({ error }) => error === 'upstream_unavailable'));
    gate.open();
    const { data } = await asked;
    expect([data.content, stepsOf(data)]).toEqual(['rejected,rejected', ['bad failed', 'slow completed']]);
  });

  it('is continued from a failure that came while a branch beside it started a step', async () => {
    let attempts = 0;
    const reply = async (turn: Turn) => {
      const failing = turn.step('flaky', () => (attempts++ ? 1 : Promise.reject(new Error('Once.'))));
      const beside = failing.catch(() => undefined).then(() => turn.step('beside', () => 2));
      return String(await Promise.all([failing.then().then().then(), beside]));
    };
    const { ask } = await replying(reply);
    expect((await ask()).body.error).toBe('internal_error');
    expect((await ask()).data.content).toBe('1,2');
  });

  it.each<[string, (turn: Turn) => unknown]>([
    ['is used twice', (turn) => Promise.allSettled([1, 2].map(() => turn.step('same', () => 1)))],
    ['must be 1 to 128', (turn) => turn.step('a/b', () => 1).catch(() => 'Swallowed.')],
    ['1 to 128 letters', (turn) => turn.step('a'.repeat(129), () => 1)],
    ['no agent named nobody', (turn) => turn.ask('ask', 'nobody', 'Hello.')],
    ['no tool named lookup', (turn) => turn.call('call', 'lookup', {})],
    ['neither text nor an object', () => undefined],
    ['metadata is not an object', () => ({ content: '', metadata: 'high' })],
    [
      'at most 2000 stages',
      (turn) => Promise.all(Array.from({ length: 2001 }, (_, n) => turn.stage(`${n}`, () => ''))),
    ],
    [
      'more than 10000 steps',
      (turn) => Promise.all(Array.from({ length: 10_001 }, (_, n) => turn.step(`${n}`, () => 1))),
    ],
  ])('fails with "%s"', async (message, reply) => {
    const { status, body } = await (await replying(reply)).ask();
    expect([status, body.message]).toEqual([422, expect.stringContaining(message)]);
  });

  it('keeps the text of its own error from the caller', async () => {
    const { status, text } = await (await replying(() => Promise.reject(new Error('hunter2')))).ask();
    expect([status, text.includes('hunter2')]).toEqual([500, false]);
  });
});
