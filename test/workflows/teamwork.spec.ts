import type { Span, SpanOutcome, Turn } from '../../src/index.js';
import { Gate } from '../support/backend.js';
import { type StreamEvent, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calls, decide, inTurn, outage, refusalOf, setUp, stepsOf, toolsOf, using } from './harness.js';

describe('an agent as a tool', () => {
  const agents = '{ boss: { tools: [clerk] }, clerk: { description: Does the paperwork., internal: true } }';
  const boss = using(['clerk', { input: 'Pay it.' }]);

  it('gets its task and nothing else, and its approval pauses the whole run', async () => {
    const { ask, gateway, requests, ledger } = await setUp({ agents, parts: { boss, clerk: using(['payout']) } });
    const waiting = (await ask('A secret.')).data;
    expect([waiting.pending[0].agent, stepsOf(waiting)]).toEqual(['clerk', ['1.0 running']]);
    const { data } = await decide(gateway, waiting.pending[0]);
    expect([data.content, toolsOf(data), ledger()]).toEqual(['{"ok":true}', ['clerk ok', 'payout ok'], ['payout']]);
    expect(requests('boss')).toHaveLength(2);
    expect(requests('boss')[0].tools).toMatchObject([
      { function: { name: 'clerk', description: 'Does the paperwork.' } },
    ]);
    expect(JSON.stringify(requests('clerk'))).not.toContain('secret');
  });

  it('tells its caller what it had written when it fails', async () => {
    const { ask } = await setUp({
      agents,
      parts: { boss, clerk: inTurn(calls(['refund']), { text: 'Cu', finish: 'length' }) },
    });
    expect((await ask()).data.content).toBe(
      'The agent failed (output_limit). These tools had been called: refund (ok).',
    );
  });

  it('is continued by a retry after an outage', async () => {
    const { ask, ledger } = await setUp({ agents, parts: { boss, clerk: inTurn(calls(['refund']), outage, 'Paid.') } });
    expect((await ask()).status).toBe(503);
    expect([(await ask()).data.content, ledger()]).toEqual(['Paid.', ['refund']]);
  });

  it('stops at the depth limit', async () => {
    const { ask } = await setUp({
      agents: 'a: { tools: [a], max_depth: 2 }',
      parts: { a: using(['a', { input: 'Again.' }]) },
    });
    const { data } = await ask();
    expect(stepsOf(data)).toEqual(['1.0 completed', '1.0/1.0 completed']);
    expect(data.content).toContain('workflow_limit');
  });
});

describe('a budget', () => {
  const model = { price: { input: 1e6, output: 0 } };
  const nested = (limit: string) => `
    flow: { graph: { inner: { agent: inner, on_error: continue }, b: { agent: b, needs: inner, on_error: continue } }, ${limit} }
    inner: { pipeline: [a, b, b] }
    a: { tools: [b] }`;
  const parts = { a: using(['b', { input: 'Help.' }]), b: 'B.' };

  it('adds usage up to the top', async () => {
    const { data } = await (await setUp({ agents: nested(''), parts, model })).ask();
    expect(data.usage).toEqual({ input_tokens: 60, output_tokens: 30, cost: 60 });
    expect(Object.fromEntries(data.steps.map(({ name, usage }: any) => [name, usage.cost]))).toEqual({
      inner: 50,
      'inner/a': 30,
      'inner/a/1.0': 10,
      'inner/b': 10,
      'inner/b.3': 10,
      b: 10,
    });
  });

  it.each([
    ['max_tokens: 20', 'token_limit'],
    ['max_cost: 15', 'cost_limit'],
  ])('of %s bounds the whole, whatever the failure policies', async (limit, error) => {
    const { ask, upstream } = await setUp({ agents: nested(limit), parts, model });
    expect([(await ask()).body.error, upstream.requests.length]).toEqual([error, 2]);
  });

  it('in money is refused when an agent below has a model without a price', async () => {
    const upstream = { base_url: 'http://127.0.0.1/v1', model: 'never' };
    const more = { models: { main: { ...upstream, ...model }, strong: upstream } };
    const agents = '{ flow: { pipeline: [a], max_cost: 1 }, a: { tools: [b] }, b: { escalate: { to: strong } } }';
    expect(await refusalOf(agents, { more })).toContain('The model "strong" has no price');
  });
});

it('has a span for each stage, in one trace', async () => {
  const spans: string[] = [];
  const pathOf = ({ parent, operation, scope }: Span): string =>
    `${'operation' in parent ? `${pathOf(parent as Span)} > ` : ''}${operation.kind === 'agent' ? scope.agent : operation.kind}`;
  const start = (span: Span) => (outcome: SpanOutcome) => {
    if (span.operation.kind !== 'format')
      spans.push(`${pathOf(span)}: ${outcome.error ?? outcome.usage?.inputTokens ?? outcome.status}`);
  };
  const { ask } = await setUp({
    agents: 'flow: { graph: { a: { agent: a }, b: { agent: b, needs: a, on_error: skip } } }',
    parts: { a: using(['lookup']), b: outage },
    tracers: [{ start }],
  });
  await ask();
  expect(spans).toEqual([
    'flow > a > model: 10',
    'flow > a > tool: ok',
    'flow > a > model: 10',
    'flow > a: 20',
    'flow > b > model: upstream_unavailable',
    'flow > b: upstream_unavailable',
    'flow: 20',
  ]);
});

/** The text that a reader ends up with, by stage. */
function textsOf(events: StreamEvent[]) {
  let [stored, texts]: Record<string, string>[] = [{}, {}];
  for (const { event, id, data } of events) {
    if (event === 'text.reset') texts = stored;
    if (event === 'text.delta') texts = { ...texts, [data.stage ?? '']: (texts![data.stage ?? ''] ?? '') + data.text };
    if (id !== undefined) stored = texts;
  }
  return texts;
}

describe.each(stores)('on the $name store', (store) => {
  it('records the sender, receiver and metadata of every message', async () => {
    const reply = (turn: Turn) => turn.ask('first', 'a', 'Look.', { metadata: { answer: true } });
    const { ask, gateway } = await setUp({ store, agents: { flow: { reply } }, parts: { a: using(['lookup']) } });
    await ask();
    const read = async (query: string) => (await gateway.get(`/sessions/s/messages${query}`)).data.items;
    const lines = (items: any[]) => items.map(({ stage, sender, receiver }) => `${stage}: ${sender} > ${receiver}`);
    expect(lines(await read(''))).toEqual(['null: user > flow', 'null: flow > user']);
    const all = await read('?stages=true');
    expect(lines(all)).toEqual([
      'null: user > flow',
      'first: flow > a',
      'first: a > flow',
      'first: lookup > a',
      'first: a > flow',
      'null: flow > user',
    ]);
    expect([all[1].metadata, all[4].metadata]).toEqual([{ answer: true }, { model: 'main' }]);
  });

  it('streams events that name their agent, and lets a reader re-attach', async () => {
    const gate = new Gate();
    const { gateway, start } = await setUp({
      store,
      agents: 'flow: { graph: { x: { agent: a }, y: { agent: a }, z: { agent: b, needs: [x, y] } } }',
      parts: { a: 'A says so.', b: inTurn(calls(['lookup']), gate.before('B says so.')) },
    });
    const first = await gateway.stream('/agent/stream', { content: 'Go.' }, { headers: { 'idempotency-key': 'k' } });
    await until(() => first.events.some(({ event }) => event === 'tool.finished'));
    first.close();
    const other = store.name === 'redis' ? await start() : gateway;
    const path = `/runs/${first.events[0]!.data.run_id}/events`;
    const second = await other.stream(path, undefined, { headers: { 'last-event-id': first.events.at(-1)!.id! } });
    gate.open();

    for (const events of [[...first.events, ...(await second.done)], await (await other.stream(path)).done]) {
      expect(textsOf(events)).toEqual({ x: 'A says so.', y: 'A says so.', z: 'B says so.' });
      const told = events.filter(({ event }) => /^(stage|tool)/.test(event));
      const lines = told.map(({ event, data }) => `${event} ${data.stage} ${data.agent}`);
      expect(lines.slice(0, 4).sort()).toEqual(
        ['finished x', 'finished y', 'started x', 'started y'].map((part) => `stage.${part} a`),
      );
      expect(lines.slice(4)).toEqual([
        'stage.started z b',
        'tool.started z b',
        'tool.finished z b',
        'stage.finished z b',
      ]);
      expect(events.at(-1)!.data.data.content).toBe('B says so.');
    }
  });

  it('asks the user from inside a stage', async () => {
    const { ask, requests } = await setUp({
      store,
      agents: '{ flow: { pipeline: [a, b] }, b: { tools: [ask_user] } }',
      parts: { a: 'A.', b: using(['ask_user', { question: 'Which?' }]) },
    });
    const waiting = (await ask()).data;
    expect(waiting.pending).toMatchObject([{ kind: 'question', agent: 'b', question: 'Which?' }]);
    const { data } = await ask('The red one.');
    expect(data).toMatchObject({ run_id: waiting.run_id, content: expect.stringContaining('The red one.') });
    expect(requests('a')).toHaveLength(1);
  });
});
