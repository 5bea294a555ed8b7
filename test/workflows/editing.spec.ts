import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { loadSettings } from '../../src/config/settings.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { calls, emptyDirectory, inTurn, json, kept, refusalOf, scene, setUp } from './harness.js';

const planner = { output_schema: { properties: { angles: { type: 'array' } } } };
const parts = { a: 'A', b: 'B', planner: json({ angles: ['x', 'y'] }) };
const check = async (gateway: Gateway, definition: object, more: object = {}) =>
  (await gateway.post('/agents/workflows/check', { name: 'flow', definition, ...more })).data;
const listed = async (gateway: Gateway) => (await gateway.get('/agents/workflows')).data.items;

it("lists each kind of workflow with nodes that its run's stages map onto", async () => {
  const agents = {
    row: { pipeline: ['a', 'b', 'a'] },
    net: {
      graph: {
        plan: { agent: 'planner' },
        each: { agent: 'a', needs: 'plan', for_each: 'steps.plan.structured.angles' },
        look: { tool: 'lookup' },
      },
    },
    panel: { debate: { agents: ['a', 'b'], max_rounds: 2, judge: 'b' } },
    boss: { tools: ['a'] },
    planner,
  };
  const { gateway } = await setUp({ agents, parts: { ...parts, boss: inTurn(calls(['a', { input: 'Hi' }]), 'Done') } });
  const seen: Record<string, unknown> = {};
  for (const { name, kind, nodes, edges } of await listed(gateway)) {
    const { steps } = (await gateway.query({ agent: name, content: 'Go.' })).data;
    const stagesOf = ({ stage_pattern: pattern, target }: any) =>
      steps.filter((step: any) => (pattern ? new RegExp(pattern).test(step.name) : step.agent === target));
    seen[kind] = [
      nodes.map((node: any) => `${node.id}×${stagesOf(node).length}`).join(' '),
      edges.map(({ from, to }: any) => `${from}>${to}`).join(' '),
    ];
  }
  expect(seen).toEqual({
    pipeline: ['a×1 b×1 a.3×1', 'a>b b>a.3'],
    graph: ['plan×1 each×1 look×1', 'plan>each'],
    debate: ['speaker-1×2 speaker-2×2 judge×1', 'speaker-1>speaker-2 speaker-2>judge speaker-2>speaker-1'],
    delegation: ['boss×0 ask:a×1', 'boss>ask:a'],
  });
  expect((await gateway.get('/agents/workflows/parts')).data.items).toEqual(
    expect.arrayContaining([
      { name: 'planner', kind: 'agent', description: '', fields: ['angles'] },
      { name: 'lookup', kind: 'tool', description: '', fields: ['order'] },
    ]),
  );
});

const after = (node: object) => ({ graph: { x: { agent: 'planner' }, y: { agent: 'b', needs: 'x', ...node } } });

it.each([
  [after({ agent: 'bb' }), 'y', 'graph.y.agent', 'There is no agent "bb". Did you mean "b"?'],
  [after({ agent: undefined, tool: 'lookop' }), 'y', 'graph.y.tool', 'Did you mean "lookup"?'],
  [after({ needs: ['z'] }), 'y', 'graph.y.needs[0]', 'There is no node "z"'],
  [after({ needs: ['y'] }), 'y', 'graph.y.needs[0]', 'These need each other'],
  [after({ agent: 'flow' }), 'y', 'graph.y.agent', 'These need each other'],
  [after({ when: '1 +' }), 'y', 'graph.y.when', 'Not a valid CEL expression'],
  [after({ input: { text: 'steps.z.content' } }), 'y', 'graph.y.input.text', '"z" is none'],
  [after({ input: 'steps.x.contnet' }), 'y', 'graph.y.input', 'Did you mean "content"?'],
  [after({ for_each: 'steps.x.structured.angels' }), 'y', 'graph.y.for_each', 'Did you mean "angles"?'],
  [after({ on_eror: 'skip' }), 'y', 'graph.y.on_eror', 'Did you mean "on_error"?'],
  [{ pipeline: ['a', 'c'] }, 'c', 'pipeline[1]', 'There is no agent "c"'],
  [{ debate: { agents: ['a', 'c'] } }, 'speaker-2', 'debate.agents[1]', 'There is no agent "c"'],
  [{ pipeline: ['a'], model: 'mian' }, null, 'model', 'There is no model "mian"'],
])('reports with its node what start-up refuses: %j', async (flow, node, path, message) => {
  const { gateway } = await setUp({ agents: { planner }, parts });
  const { valid, problems } = await check(gateway, flow);
  expect({ valid, problems }).toEqual({
    valid: false,
    problems: [{ node, path, message: expect.stringContaining(message) }],
  });
  expect(await refusalOf({ flow, planner }, { parts })).toContain(`flow.${path}: ${problems[0].message}`);
});

it('exports text that runs when pasted into gateway.yaml, and changes nothing itself', async () => {
  const set = await scene({ agents: { planner }, parts });
  const gateway = await set.start();
  const { valid, yaml } = await check(
    gateway,
    after({ for_each: 'steps.x.structured.angles', input: "'${HOME}: # ' + item" }),
  );
  expect(valid).toBe(true);
  expect(await listed(gateway)).toEqual([]);

  const { agents, ...rest } = set.configOf({ planner });
  const config = join(emptyDirectory(), 'gateway.yaml');
  writeFileSync(
    config,
    stringify(rest, { aliasDuplicateObjects: false }) + yaml + stringify(agents).replace(/^(?=.)/gm, '  '),
  );
  const pasted = kept(await startGateway({ config, env: { HOME: '/home/ann' } }));
  expect((await pasted.query({ agent: 'flow', content: 'Go.' })).data.status).toBe('completed');
  expect(set.inputs('b').sort()).toEqual(['${HOME}: # x', '${HOME}: # y']);
});

it('exports any text as that text', async () => {
  const { gateway } = await setUp({ parts });
  const pieces = [
    '${',
    '$',
    '}',
    'A',
    ':-',
    ': ',
    '\n',
    '\r',
    ' #',
    '"',
    "'",
    '<<',
    '*a',
    '- ',
    'null',
    '1',
    '\t',
    '\\',
    '\u00a0',
    '订',
  ];
  const config = join(emptyDirectory(), 'gateway.yaml');
  const property = fc.asyncProperty(fc.string({ unit: fc.constantFrom(...pieces), minLength: 1 }), async (text) => {
    const schema = { title: text, enum: [text], [text]: 1 };
    writeFileSync(config, (await check(gateway, { pipeline: ['a'], output_schema: schema })).yaml);
    expect(loadSettings({ config, env: { A: 'a' }, requireModel: false }).file.agents.flow!.output_schema).toEqual(
      schema,
    );
  });
  await fc.assert(property, { seed: 7, numRuns: 100, examples: [['<<'], ['$${A}']] });
});

it("keeps a workflow's variables as variables, and never shows their values", async () => {
  const flow = {
    description: 'For ${SECRET}',
    timeout: '${LIMIT}',
    ...after({ when: "steps.x.content != '${SECRET}'", input: "'$${kept}'" }),
  };
  const set = await scene({ parts });
  const gateway = kept(
    await startGateway({ config: set.configOf({ flow, planner }), env: { SECRET: 'hunter2', LIMIT: '5s' } }),
  );
  const [{ definition }] = await listed(gateway);
  const base = { based_on: 'flow' };
  const unchanged = await check(gateway, definition, base);
  expect([unchanged.valid, parse(unchanged.yaml)]).toEqual([true, { agents: { flow } }]);

  const moved = await check(gateway, after({ agent: 'For ${SECRET}' }), base);
  expect(moved.problems[0].message).toContain('There is no agent "For ${SECRET}"');
  expect(moved.yaml).toContain('For $${SECRET}');
  const unwired = await check(gateway, { graph: { y: { ...definition.graph.y, needs: [] } } }, base);
  expect(unwired.problems).toMatchObject([{ path: 'graph.y.when', message: expect.stringContaining('its variable') }]);
  const shown = [await listed(gateway), (await gateway.get('/agents/workflows/parts')).data, unchanged, moved, unwired];
  expect(json(shown)).not.toContain('hunter2');
});

it('loads no module and reads no file', async () => {
  const { gateway } = await setUp({ parts });
  const [module, trace] = ['node.mjs', 'loaded'].map((name) => join(emptyDirectory(), name));
  writeFileSync(
    module!,
    `import fs from 'node:fs'; fs.writeFileSync(${json([trace])}[0], ''); export default () => 1;`,
  );
  expect(await check(gateway, { graph: { x: { function: module } } })).toMatchObject({
    valid: true,
    unchecked: [{ node: 'x' }],
  });
  for (const definition of [{ reply: module }, { instructions_file: 'absent.md' }])
    expect((await check(gateway, definition)).problems).toMatchObject([
      { message: 'Give a pipeline, a graph or a debate' },
    ]);
  expect(existsSync(trace!)).toBe(false);
});

it('refuses the name of an agent that is no workflow, and what is past its limits', async () => {
  const { gateway } = await setUp({ parts });
  expect((await check(gateway, { pipeline: ['b'] }, { name: 'a' })).problems).toMatchObject([{ path: 'name' }]);
  const refusal = async (definition?: object) =>
    (await gateway.post('/agents/workflows/check', { name: 'flow', definition })).body.message;
  expect(await refusal({ pipeline: Array(200).fill('a') })).toBe('ok');
  expect(await refusal({ pipeline: Array(201).fill('a') })).toContain('more than 200 nodes');
  expect(await refusal({ description: 'x'.repeat(128 * 1024) })).toContain('longer than');
  expect(await refusal({ graph: JSON.parse('['.repeat(70) + ']'.repeat(70)) })).toContain('nested too deeply');
  expect(await refusal(after({ when: '1+'.repeat(30_000) + '1' }))).toContain('nested too deeply');
  expect(await refusal()).toContain('definition');
  expect((await check(gateway, { pipeline: Array(101).fill('c') })).problems).toHaveLength(100);
});

it('shows credentials that are limited to some agents only their own workflows', async () => {
  const more = { auth: { keys: [{ key: 'k', roles: ['admin'], agents: ['one'] }] } };
  const { gateway } = await setUp({ agents: { one: { pipeline: ['a'] }, two: { pipeline: ['b'] } }, parts, more });
  gateway.headers.authorization = 'Bearer k';
  expect(await listed(gateway)).toMatchObject([{ name: 'one' }]);
  expect((await gateway.get('/agents/workflows/parts')).status).toBe(403);
  expect((await gateway.post('/agents/workflows/check', { name: 'x', definition: {} })).status).toBe(403);
});

describe('a misspelt nested field stops start-up', () => {
  const line = { type: 'object', properties: { price: { type: 'number' } } };
  const schema = {
    type: 'object',
    properties: {
      order: { type: 'object', properties: { lines: { type: 'array', items: line }, notes: { type: 'object' } } },
    },
  };
  const cases = [
    ['has(_.order.liens)', 'order.liens. Did you mean "lines"?'],
    ["_.order['lines'][0].prise > 1", 'order.lines[].prise. Did you mean "price"?'],
    ['_.order.lines.exists(line, line.prise > 1)', 'order.lines[].prise. Did you mean "price"?'],
    ['_.order.lines.all(line, line.price > 1) && has(_.order.notes.any)', 'It started.'],
  ];

  it.each(cases)('in an approval: %s', async (condition, message) => {
    const approval = condition.replaceAll('_', 'args');
    const tools = {
      pay: { description: 'Pay', parameters: schema, http: { method: 'POST', url: 'http://localhost/' }, approval },
    };
    expect(await refusalOf({ a: { tools: ['pay'] }, b: { tools: [] } }, { more: { tools } })).toContain(message);
  });

  it.each(cases)("in a source's approval: %s", async (condition, message) => {
    const post = { operationId: 'pay', requestBody: { content: { 'application/json': { schema } } }, responses: {} };
    const openapi = join(emptyDirectory(), 'shop.json');
    writeFileSync(
      openapi,
      json({
        openapi: '3.0.3',
        info: { title: 'Shop', version: '1' },
        servers: [{ url: 'http://localhost' }],
        paths: { '/pay': { post } },
      }),
    );
    const approval = condition.replaceAll('_', 'args');
    for (const where of [{ approval }, { overrides: { pay: { approval } } }]) {
      const tools = { shop: { openapi, operations: ['pay'], ...where } };
      expect(await refusalOf({ a: { tools: ['shop'] }, b: { tools: [] } }, { more: { tools } })).toContain(message);
    }
  });

  it.each([...cases, ['output.contnet == ""', 'Did you mean "content"?']])(
    'in escalate.when: %s',
    async (condition, message) => {
      const escalate = { to: 'strong', when: condition.replaceAll('_', 'output.structured') };
      expect(await refusalOf({ a: { output_schema: schema, escalate } })).toContain(message);
    },
  );
});
