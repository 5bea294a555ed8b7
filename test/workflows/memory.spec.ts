import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { Gate } from '../support/backend.js';
import type { Gateway } from '../support/gateway.js';
import { stores } from '../support/stores.js';
import {
  calls,
  emptyDirectory,
  inTurn,
  outage,
  type Part,
  refusalOf,
  type Setting,
  setUp,
  toolsOf,
  using,
} from './harness.js';

/** Four of these turns fill the window. */
const turn = (number: number) => `Turn ${number}. ${'x'.repeat(number > 1 ? 2400 : 10)}`;
const turnsIn = (body: any) =>
  Array.from(JSON.stringify(body).matchAll(/Turn (\d+)\./g), ([, number]) => Number(number));

async function talking(summary: Part, setting: Setting = {}, agent: object = {}) {
  const agents = { a: { tools: [], ...agent } };
  const set = await setUp({ agents, parts: { a: 'Noted.', summary }, model: { context_window: 4000 }, ...setting });
  const talk = async (from: number, to: number, gateway: Gateway = set.gateway) => {
    const runs = [];
    for (let number = from; number <= to; number++)
      runs.push((await gateway.query({ session_id: 's', content: turn(number) })).data);
    expect(runs.filter(({ status }) => status !== 'completed')).toEqual([]);
    return runs;
  };
  return { ...set, talk, latest: () => set.requests('a').at(-1) };
}

describe.each(stores)('on the $name store', (store) => {
  it('summarises old turns again and again, for any replica, and keeps the history whole', async () => {
    const { talk, latest, inputs, gateway, start } = await talking(inTurn('First summary.', 'Second summary.'), {
      store,
    });
    const runs = await talk(1, 6);
    expect(inputs('summary').map(turnsIn)).toEqual([[1, 2, 3, 4, 5]]);
    expect(runs.map(({ usage }) => usage.input_tokens)).toEqual([10, 10, 10, 10, 10, 20]);
    expect([turnsIn(latest()), latest().messages[1].content]).toEqual([
      [1, 6],
      expect.stringContaining('First summary.'),
    ]);

    if (store.name === 'embedded') await gateway.close();
    const other = await start();
    await talk(7, 7, other);
    expect([turnsIn(latest()), latest().messages[1].content]).toEqual([
      [1, 6, 7],
      expect.stringContaining('First summary.'),
    ]);
    await talk(8, 10, other);
    expect(inputs('summary')).toEqual([expect.anything(), expect.stringMatching(/First summary.*Turn 6.*Turn 9/s)]);
    expect(JSON.stringify(latest()).match(/\w+ summary\./g)).toEqual(['Second summary.']);
    expect(turnsIn((await other.get('/sessions/s/messages')).data)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  });

  it('makes a summary once for a run that is retried', async () => {
    const { talk, ask, parts, requests, latest } = await talking('The summary.', { store });
    await talk(1, 5);
    parts.a = inTurn(outage, 'Noted.');
    expect([(await ask(turn(6))).status, (await ask(turn(6))).status]).toEqual([503, 200]);
    expect([requests('summary').length, turnsIn(latest())]).toEqual([1, [1, 6]]);
  });

  it('keeps variables that the model and tools set, for later turns and the API', async () => {
    const module = join(emptyDirectory(), 'count.mjs');
    writeFileSync(
      module,
      `export default ({ fail }, { state }) => {
        state.set('count', (state.get('count') ?? 0) + 1);
        if (fail) throw new Error('No.');
      };`,
    );
    const parameters = { type: 'object', properties: { fail: { type: 'boolean' } } };
    const { ask, gateway, start } = await setUp({
      store,
      agents: '{ flow: { pipeline: [a] }, a: { tools: [read_state, write_state, count] } }',
      parts: { a: (input, body) => (using(JSON.parse(input)) as any)(input, body) },
      more: { tools: { count: { description: 'Counts.', parameters, module, effect: 'read' } } },
    });
    await ask('["write_state", {"name": "city", "value": "Oslo"}]');
    await ask('["write_state", {"name": "__proto__", "value": {"a": 1}}]');
    for (const fail of [false, true, false]) await ask(`["count", {"fail": ${fail}}]`);
    expect((await ask('["read_state"]')).data.content).toBe('{"city":"Oslo","__proto__":{"a":1},"count":2}');
    await ask('["write_state", {"name": "__proto__", "value": ""}]');
    await gateway.close();
    const other = await start();
    expect((await other.get('/sessions/s/state')).data.state).toEqual({ city: 'Oslo', count: 2 });
    await other.delete('/sessions/s');
    expect((await other.get('/sessions/s/state')).status).toBe(404);
  });

  it('keeps a session to its version of the instructions when the weights change', async () => {
    const weighted = (old: number, fresh: number) => ({
      a: { versions: { old: { instructions: 'Old.', weight: old }, fresh: { instructions: 'Fresh.', weight: fresh } } },
      flow: { pipeline: ['a'] },
    });
    const { ask, gateway, start, requests } = await setUp({ store, agents: weighted(1, 0), parts: { a: 'A.' } });
    expect((await ask()).data.instructions_version).toBe('old');
    await gateway.close();
    const other = await start(weighted(0, 1));
    const { data } = await other.query({ session_id: 's', agent: 'flow', content: 'Again.' });
    expect(data.steps[0].instructions_version).toBe('old');
    expect((await other.query({ content: 'New.' })).data.instructions_version).toBe('fresh');
    expect(requests('a').map(({ messages }) => messages[0].content)).toEqual(
      ['Old.', 'Old.', 'Fresh.'].map((text) => `You are a.\n\n${text}`),
    );
  });
});

describe('without a summary', () => {
  it.each<[string, Part]>([
    ['an outage', outage],
    ['a cut-off one', { text: 'The summ', finish: 'length' }],
    ['one that would fill the window', 'The summ'.repeat(1000)],
  ])('after %s, old turns are trimmed, and the next turn tries again', async (_what, failure) => {
    const { talk, latest, parts } = await talking(failure);
    await talk(1, 7);
    expect(turnsIn(latest())).toEqual(expect.arrayContaining([1, 6, 7]));
    expect(JSON.stringify(latest())).not.toMatch(/Turn 2\.|The summ/);
    parts.summary = 'The summary.';
    await talk(8, 8);
    expect(latest().messages[1].content).toContain('The summary.');
  });

  it("in half the run's time, the turn is still answered", async () => {
    const { talk, requests } = await talking(() => undefined, {}, { timeout: '6s' });
    await talk(1, 6);
    expect(requests('summary')).toHaveLength(1);
  });

  it.each([3900, 4500])('when instructions of %i tokens leave no room for one, turns still end', async (tokens) => {
    const instructions = `You are a. ${'abc'.repeat(tokens)}`;
    const { ask, requests } = await talking('The summary.', {}, { instructions });
    for (const content of ['x'.repeat(300), 'Two.', 'Three.']) expect((await ask(content)).status).toBe(200);
    expect(requests('summary')).toEqual([]);
  });

  it('is how an agent with memory: trim works', async () => {
    const { talk, requests, latest } = await talking('The summary.', {}, { memory: 'trim' });
    await talk(1, 7);
    expect([requests('summary'), turnsIn(latest()).includes(2)]).toEqual([[], false]);
  });
});

it("bounds a session's variables, also when calls set them side by side", async () => {
  const large = (name: string): [string, object] => ['write_state', { name, value: 'x'.repeat(20_000) }];
  const { ask } = await setUp({
    agents: 'a: { tools: [write_state] }',
    parts: { a: inTurn(calls(large('one'), large('two')), 'A.') },
  });
  expect(toolsOf((await ask()).data)).toEqual(['write_state ok', 'write_state error']);
});

describe('instructions', () => {
  it('are joined from layers and files, however those were saved', async () => {
    const [policy, brief] = ['policy.md', 'brief.md'].map((name) => join(emptyDirectory(), name));
    writeFileSync(policy!, '\ufeffBe kind.\r\nBe true.\r\n', 'utf16le');
    writeFileSync(brief!, 'Be brief.\n');
    const a = { instructions: ['You are a.', { file: policy }], versions: { brief: { instructions_file: brief } } };
    const { ask, requests } = await setUp({ agents: { a }, parts: { a: 'A.' } });
    await ask();
    expect(requests('a')[0].messages[0].content).toBe('You are a.\n\nBe kind.\nBe true.\n\nBe brief.');
    expect(await refusalOf({ a: { instructions: [{ file: 'none.md' }] } })).toContain('none.md');
    expect(await refusalOf({ a: { versions: { only: { weight: 0 } } } })).toContain('a weight above 0');
  });

  it('are split between sessions by weight', async () => {
    const versions = { most: { weight: 3 }, none: { weight: 0 }, some: { instructions: 'Try this.' } };
    const { gateway } = await setUp({ agents: { a: { versions } }, parts: { a: 'A.' } });
    const runs = await pLimit(5).map(Array(100).keys(), (id) =>
      gateway.query({ session_id: `s${id}`, content: 'Go.' }),
    );
    const count = (name: string) => runs.filter(({ data }) => data.instructions_version === name).length;
    expect(count('most') + count('some')).toBe(100);
    expect(Math.abs(count('some') - 25)).toBeLessThan(12);
  });
});

describe('a huge fan-out', () => {
  function fanning(summary: Part, memory = 'summarize') {
    const graph = {
      work: { agent: 'worker', for_each: '[1, 2, 3]', history: false },
      last: { agent: 'end', needs: ['work'], input: '"End."' },
    };
    const parts = { a: 'Noted.', summary, worker: 'y'.repeat(800_000), end: 'Fanned out.' };
    return talking('', { agents: { a: { tools: [], memory }, flow: { graph, memory } }, parts });
  }

  it.each(['summarize', 'trim'])('costs no earlier turn and no summary, with memory: %s', async (memory) => {
    const { talk, ask, latest, gateway, start } = await fanning('The summary.', memory);
    await talk(1, 6);
    const before = latest().messages;
    for (const content of ['Fan out.', 'And again.']) expect((await ask(content, { agent: 'flow' })).status).toBe(200);
    await ask('Next.');
    await gateway.close();
    await (await start()).query({ session_id: 's', content: 'Last.' });
    expect(turnsIn(latest())).toEqual(expect.arrayContaining([1, 6]));
    expect(JSON.stringify(latest()).match(/Fanned out\./g)).toHaveLength(2);
    expect(latest().messages[1]).toEqual(before[1]);
  });

  it('costs no earlier turn when the next one is cancelled while it summarises', async () => {
    const gate = new Gate();
    const { talk, ask, gateway, inputs } = await fanning(inTurn(gate.before('Too late.'), 'The summary.'));
    await talk(1, 4);
    await ask(turn(5), { agent: 'flow' });
    const { run_id } = (await gateway.post('/agent/runs', { session_id: 's', content: 'Never mind.' })).data;
    await gate.reached;
    expect((await gateway.post(`/runs/${run_id}/cancel`)).data.status).toBe('cancelled');
    gate.open();
    await ask('Next.');
    expect(inputs('summary').map(turnsIn)).toEqual([expect.anything(), [1, 2, 3, 4, 5]]);
  });

  it('in every turn still leaves old turns to be summarised', async () => {
    const { talk, ask, inputs } = await fanning('The summary.');
    await talk(1, 4);
    for (const letter of 'abcd') await ask(letter.repeat(300), { agent: 'flow' });
    expect(inputs('summary').map(turnsIn)).toEqual([[1, 2, 3, 4]]);
  });
});
