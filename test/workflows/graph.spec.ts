import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { emptyDirectory, json, outage, refusalOf, setUp, stepsOf, toolsOf } from './harness.js';

const anyObject = '{ output_schema: { type: object } }';

describe('a pipeline', () => {
  it('gives each stage the input and the earlier outputs, and lists its steps', async () => {
    const { ask, inputs } = await setUp({ agents: 'flow: { pipeline: [a, b, a] }', parts: { a: 'A.', b: 'B.' } });
    const { data } = await ask();
    expect(inputs('b')).toEqual(['Go.\n\n[Output of a]\nA.']);
    expect(inputs('a')).toEqual(['Go.', 'Go.\n\n[Output of a]\nA.\n\n[Output of b]\nB.']);
    expect(data).toMatchObject({ status: 'completed', content: 'A.', stop_reason: null });
    expect(data.steps).toMatchObject([
      { name: 'a', agent: 'a', sender: 'flow', status: 'completed', content: 'A.' },
      { name: 'b', content: 'B.' },
      { name: 'a.3', agent: 'a' },
    ]);
  });

  it("shows its stages the session's earlier answers, and not the work behind them", async () => {
    const { ask, requests } = await setUp({ agents: 'flow: { pipeline: [a, b] }', parts: { a: 'A.', b: 'B.' } });
    await ask('First.');
    await ask('Second.');
    const texts = requests('a')[1].messages.map(({ content }: any) => content.split('\n')[0]);
    expect(texts).toEqual(['You are a.', 'First.', 'B.', 'Second.']);
  });

  it('stops when a condition holds, and goes on from an output that the condition cannot read', async () => {
    const { ask, requests } = await setUp({
      agents: `{ flow: { pipeline: [a, check, b], stop_when: output.structured.spam }, check: ${anyObject} }`,
      parts: { a: 'A.', check: (input) => json({ spam: input.startsWith('Buy') }), b: 'B.' },
    });
    expect((await ask('Buy now.')).data).toMatchObject({ structured: { spam: true }, stop_reason: 'stop_when' });
    expect(requests('b')).toEqual([]);
    expect((await ask('Help.')).data).toMatchObject({ content: 'B.', stop_reason: null });
  });
});

describe('a graph', () => {
  it('routes by conditions, and maps structured fields and metadata', async () => {
    const { ask, inputs } = await setUp({
      agents: `
        flow:
          graph:
            sort: { agent: sort }
            billing:
              agent: a
              needs: sort
              when: steps.sort.structured.kind == 'billing'
              input: { order: steps.sort.structured.order, by: steps.sort.metadata.model, shop: metadata.shop, user: user_id }
            check: { agent: b, needs: sort }
            tech: { agent: b, needs: check, when: steps.sort.structured.kind == 'tech' }
            after_tech: { agent: b, needs: tech }
        sort: ${anyObject}`,
      parts: { sort: '{"kind":"billing","order":9007199254740993}', a: 'Billing.', b: 'Other.' },
    });
    const { data } = await ask('Go.', { user_id: 'ann', metadata: { shop: 'north' } });
    expect(inputs('a')).toEqual(['{"order":9007199254740993,"by":"main","shop":"north","user":"ann"}']);
    expect(stepsOf(data).sort()).toEqual([
      'after_tech skipped',
      'billing completed',
      'check completed',
      'sort completed',
      'tech skipped',
    ]);
    expect(data.content).toBe('Billing.');
  });

  it('runs branches side by side, and gathers them', async () => {
    const gate = new Gate();
    const { ask, inputs } = await setUp({
      agents: 'flow: { graph: { all: { agent: all, needs: [a, b] }, a: { agent: a }, b: { agent: b } } }',
      parts: { a: gate.before('A.'), b: gate.before('B.'), all: 'Both.' },
    });
    const asked = ask();
    await until(() => gate.arrivals === 2);
    gate.open();
    expect((await asked).data.content).toBe('Both.');
    expect(inputs('all')).toEqual(['Go.\n\n[Output of a]\nA.\n\n[Output of b]\nB.']);
  });

  it('answers with the output that stopped it, whatever a branch beside it says', async () => {
    const { ask } = await setUp({
      agents: `flow: { stop_when: output.content == 'A.', graph: { a: { agent: a }, next: { agent: b, needs: a }, b: { agent: b } } }`,
      parts: { a: 'A.', b: 'B.' },
    });
    expect((await ask()).data).toMatchObject({ content: 'A.', stop_reason: 'stop_when' });
  });

  it('calls tools as nodes', async () => {
    const { ask, backend } = await setUp({
      agents: `
        flow:
          graph:
            find: { tool: lookup, input: { order: metadata.order } }
            pay: { tool: refund, needs: find, input: { order: steps.find.structured.next } }`,
      backend: ({ path }) => ({ body: path === '/lookup' ? { next: 8 } : { paid: true } }),
    });
    const { data } = await ask('Go.', { metadata: { order: 7 } });
    expect(backend.ledger).toMatchObject([{ args: { order: '7' } }, { args: { order: 8 }, key: expect.any(String) }]);
    expect([data.structured, toolsOf(data)]).toEqual([{ paid: true }, ['lookup ok', 'refund ok']]);
  });

  it("holds its agents to the request's schema, and not a tool beside them", async () => {
    const { ask } = await setUp({
      agents: 'flow: { graph: { note: { tool: refund }, a: { agent: a } } }',
      parts: { a: json({ risk: 1 }) },
    });
    const { data } = await ask('Go.', { output_schema: { required: ['risk'] } });
    expect([data.structured, toolsOf(data)]).toEqual([{ risk: 1 }, ['refund ok']]);
  });

  it("refuses a request that lacks a value which a stage's tool takes from the caller", async () => {
    const http = { method: 'GET', url: 'http://127.0.0.1/never' };
    const { ask, upstream } = await setUp({
      agents: '{ flow: { pipeline: [a] }, a: { tools: [mine] } }',
      parts: { a: 'A.' },
      more: {
        tools: { mine: { description: 'Mine.', parameters: { type: 'object' }, http, bind: { id: 'user_id' } } },
      },
    });
    expect([(await ask()).body.error, upstream.requests]).toEqual(['missing_caller_value', []]);
  });
});

describe('a fan-out', () => {
  const over = (more = '') => `flow: { graph: { each: { agent: a, for_each: metadata.items, input: item, ${more} } } }`;
  const items = (...list: unknown[]) => ({ metadata: { items: list } });

  it('keeps to its concurrency, and lists results in the order of the items', async () => {
    const gates = Array.from({ length: 5 }, () => new Gate());
    const { ask, inputs } = await setUp({
      agents: over('concurrency: 2'),
      parts: { a: (input) => gates[Number(input)]!.pass().then(() => `Part ${input}.`) },
    });
    const asked = ask('Go.', items(0, 1, 2, 3, 4));
    await gates[0]!.reached;
    for (const number of [1, 2, 3, 4]) {
      await gates[number]!.reached;
      expect(inputs('a')).toHaveLength(number + 1);
      gates[number]!.open();
    }
    gates[0]!.open();
    const { structured } = (await asked).data;
    expect(structured.items.map(({ content }: any) => content).join('')).toBe('Part 0.Part 1.Part 2.Part 3.Part 4.');
  });

  it('has a hundred items under way at once, and is gathered by a module', async () => {
    const [gate, module] = [new Gate(), join(emptyDirectory(), 'count.mjs')];
    writeFileSync(module, 'export default ({ steps }) => ({ count: steps.each.structured.items.length });');
    const { ask, inputs } = await setUp({
      agents: `flow: { graph: { each: { agent: a, for_each: metadata.items }, all: { function: ${module}, needs: each } } }`,
      parts: { a: gate.before('A.') },
    });
    const asked = ask('Go.', items(...Array(100).keys()));
    await until(() => gate.arrivals === 100);
    gate.open();
    expect((await asked).data).toMatchObject({ structured: { count: 100 }, usage: { input_tokens: 1000 } });
    expect(inputs('a')).toContain('Go.\n\n[Your part]\n99');
  });

  it('goes on from a failed item only when told to', async () => {
    const parts = { a: (input: string) => (input === 'bad' ? outage : 'Fine.') };
    const strict = await setUp({ agents: over('concurrency: 1'), parts });
    expect((await strict.ask('Go.', items('bad', 'good'))).body.error).toBe('upstream_unavailable');
    expect(strict.inputs('a')).toEqual(['bad']);
    const lenient = await setUp({ agents: over('on_error: continue'), parts });
    const { data } = await lenient.ask('Go.', items('bad', 'good'));
    expect(data.content).toBe('[bad failed: upstream_unavailable]\n\n[good]\nFine.');
  });

  it('takes an empty list, and refuses what is no list or is too long', async () => {
    const { ask, upstream } = await setUp({ agents: over(), parts: { a: 'A.' } });
    expect((await ask('None.', items())).data.structured).toEqual({ items: [] });
    expect((await ask('Text.', { metadata: { items: 'a' } })).body.message).toContain('did not give a list');
    expect((await ask('Nothing.')).body.message).toContain('graph.each.for_each failed');
    expect((await ask('Many.', items(...Array(1001).keys()))).body.error).toBe('workflow_limit');
    expect(upstream.requests).toEqual([]);
  });
});

describe("a node's failure", () => {
  const withPolicy = (policy: string) =>
    setUp({
      agents: `
        flow:
          graph:
            a: { agent: a }
            bad: { agent: bad, needs: a, on_error: ${policy} }
            b: { agent: b, needs: bad }
        bad: { fallback_reply: Busy. }`,
      parts: { a: 'A.', bad: outage, b: 'B.' },
    });

  it('fails the run by default, without the fallback reply of its agent', async () => {
    const { status, data } = await (await withPolicy('fail')).ask();
    expect([status, data.content, stepsOf(data)]).toEqual([503, null, ['a completed', 'bad failed']]);
  });

  it('is shown to the next node with continue, and logged', async () => {
    const { ask, inputs, gateway } = await withPolicy('continue');
    const { data } = await ask();
    expect([data.content, data.steps[1].error]).toEqual(['B.', 'upstream_unavailable']);
    expect(inputs('b')).toEqual(['Go.\n\n[Output of bad failed: upstream_unavailable]']);
    expect(gateway.logs.filter(({ step }) => step === 'bad')).toMatchObject([{ run_id: data.run_id }]);
  });

  it('takes the nodes after it along with skip', async () => {
    const { data } = await (await withPolicy('skip')).ask();
    expect([data.content, stepsOf(data)]).toEqual(['A.', ['a completed', 'bad failed', 'b skipped']]);
  });

  it("includes a stage's own time-out", async () => {
    const { ask } = await setUp({
      agents: '{ flow: { graph: { a: { agent: a, on_error: skip }, b: { agent: b } } }, a: { timeout: 50ms } }',
      parts: { a: () => undefined, b: 'B.' },
    });
    expect((await ask()).data).toMatchObject({ content: 'B.', steps: [{ error: 'run_timeout' }, {}] });
  });

  it('leaves no answer when no node has one', async () => {
    const { ask } = await setUp({
      agents: 'flow: { graph: { a: { agent: a, on_error: skip } } }',
      parts: { a: outage },
    });
    expect((await ask()).body.error).toBe('workflow_failed');
  });
});

it.each([
  ['graph: { x: { agent: a, needs: y }, y: { agent: a, needs: x } }', 'These need each other: x → y → x'],
  ['graph: { first: { agent: a }, y: { agent: a, needs: frist } }', 'There is no node "frist". Did you mean "first"'],
  ['graph: { x: { agent: c } }', 'There is no agent "c"'],
  ['graph: { x: { tool: lokup } }', 'There is no tool "lokup"'],
  ['graph: { x: { tool: a } }', '"a" is an agent'],
  ['graph: { x: { agent: a, tool: lookup } }', 'exactly one of'],
  ['graph: { x: { function: ./none.mjs } }', 'none.mjs'],
  ['graph: { x: { function: ./none.mjs, input: input } }', 'has no "input"'],
  ['graph: { x: { agent: a }, y: { agent: b, input: steps.x.content } }', '"x" is none'],
  ['graph: { x: { agent: a, when: "1 +" } }', 'Not a valid CEL expression'],
  ['graph: { x: { agent: a, input: item } }', 'cannot see "item"'],
  ['pipeline: [a, flow]', 'flow → flow'],
  ['pipeline: [a], instructions: Help.', 'has no instructions'],
  ['debate: { agents: [a, b], judge: c }', 'There is no agent "c"'],
  ['debate: { agents: [a, b], convergence: { embedding: vectors } }', 'There is no model "vectors"'],
])('refuses %s at load', async (definition, message) => {
  expect(await refusalOf(`flow: { ${definition} }`)).toContain(message);
});

it.each([
  ['pipeline: [a, b]', 'output.structured.spamm', 'There is no output.structured.spamm. Did you mean "spam"?'],
  ['pipeline: [a, b]', "steps.a['structured'].spamm", 'There is no steps.a.structured.spamm.'],
  ['pipeline: [a, b]', 'output.structure.spam', 'There is no output.structure. Did you mean "structured"?'],
  ['pipeline: [b, a]', 'output.structured.spam', 'There is no output.structured.spam.'],
  ['pipeline: [b, a, b]', 'output.structured.spam && steps.a.structured.spam', 'It started.'],
  ['graph: { x: { tool: lookup }, y: { agent: a, needs: x } }', 'output.structured.any', 'It started.'],
])('checks the fields that stop_when reads against the schemas: %s, %s', async (nodes, condition, message) => {
  const a = 'a: { output_schema: { properties: { spam: { type: boolean } } } }';
  expect(await refusalOf(`{ flow: { ${nodes}, stop_when: "${condition}" }, ${a} }`)).toContain(message);
});
