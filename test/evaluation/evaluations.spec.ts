import { Driver, unlessStale } from '../../src/evaluation/driver.js';
import { limits } from '../../src/evaluation/limits.js';
import { as, jwt, token } from '../access/harness.js';
import {
  backend,
  calling,
  Conversation,
  inTurn,
  keyed,
  lasting,
  model,
  outage,
  refusal,
  replicas,
  runWhen,
  spawn,
  start,
} from '../promises/harness.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { startUpstream, type Upstream } from '../support/upstream.js';
import { begin, ended, evaluate, knowing, policy, resultsOf, sources } from './harness.js';

const say = (...steps: any[]) => new Conversation().message(...steps).content;
const right = (...steps: any[]) => ({ input: say(...steps, 'Done.'), expected_output: 'done' });
const echo = ({ messages }: any) => messages.at(-1).content;
const reached = () => backend.ledger.map(({ path }) => path);

let judge: Upstream;
beforeAll(async () => void (judge = await startUpstream()));
afterAll(() => judge.close());
beforeEach(() => void backend.ledger.splice(0));

describe.each(stores)('evaluations, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    models: { main: model({ price: { input: 1000, output: 2000 } }), judge: model({ base_url: judge.url }) },
    agents: {
      orders: { ask_user: true, fallback_reply: 'Done.' },
      boss: { tools: ['orders'] },
      flow: { model: undefined, instructions: undefined, tools: undefined, pipeline: ['orders'] },
    },
    webhooks: [{ url: `${backend.url}/hook`, secret: 'a secret' }],
  }));

  it('report their figures and page their results, on any replica', async () => {
    const cases = [
      {
        ...right(calling(['lookup', { order: 7 }], 'nonsense')),
        expected_tool_calls: [{ name: 'lookup', arguments: { order: 7 } }],
      },
      { input: say('15'), expected_output: 5 },
      { input: say(outage), expected_output: 'Done' },
      { input: say({ text: 'Done', finish: 'length' }), expected_output: 'Done' },
    ];
    const id = await begin(gateways.one, { cases });
    const { report, done } = await ended(gateways.two, id);
    const results = await resultsOf(gateways.two, id);
    const latencies = results.map(({ latency_ms }) => latency_ms);
    expect([done, report]).toEqual([
      4,
      {
        passed: 1,
        failed: 3,
        accuracy: 0.25,
        tool_calls: 2,
        tool_success_rate: 0.5,
        input_tokens: 40,
        output_tokens: 20,
        cost: expect.closeTo(0.08),
        p95_latency_ms: Math.max(...latencies),
        mean_latency_ms: latencies.reduce((a, b) => a + b) / 4,
      },
    ]);
    expect(results.map(({ reason }) => reason)).toEqual([
      undefined,
      ...[/not say/, /fallback/, /output_limit/].map(expect.stringMatching),
    ]);
    const page = (await gateways.two.get(`/evaluations/${id}/cases?status=failed&limit=2`)).data;
    const rest = (await gateways.two.get(`/evaluations/${id}/cases?status=failed&cursor=${page.next_cursor}`)).data;
    expect([...page.items, ...rest.items]).toEqual(results.slice(1));
    expect((await gateways.two.get('/evaluations')).data.items[0].id).toBe(id);
    expect((await gateways.two.get(`/runs/${results[0].run_id}`)).data.rehearsal).toBe(true);
    expect((await gateways.two.get(`/runs/${results[0].run_id}/timeline`)).status).toBe(200);
    expect(refusal(await gateways.one.query({ session_id: results[0].session_id, content: 'hi' }))).toBe(
      '404 session_not_found',
    );
  });

  it.each(['orders', 'boss', 'flow'])('make no write and wait for nobody, through %s', async (agent) => {
    const inner = right(calling('refund', 'reserve', 'payout', 'lookup', ['ask_user', { question: 'Which?' }]));
    const cases = [agent === 'boss' ? right(calling(['orders', { input: inner.input }])) : inner];
    const { report, cases: results } = await evaluate(gateways.one, { agent, cases });
    expect(sources(results[0].tool_calls).slice(-5)).toEqual([
      'refund ok simulated',
      'reserve ok simulated',
      'payout ok simulated',
      'lookup ok live',
      'ask_user not_run simulated',
    ]);
    // A real run's webhook comes after any that the rehearsal had caused.
    const real = (await gateways.one.query({ content: say('Hello.') })).data.run_id;
    await until(() => backend.ledger.some(({ body }) => body.includes(real)));
    expect(backend.ledger.filter(({ body }) => !body.includes(real)).map(({ path }) => path)).toEqual(['/lookup']);
    expect([report.passed, (await gateways.one.get(`/audit?run_id=${results[0].run_id}`)).data.items]).toEqual([1, []]);
  });

  it('write when asked to, but not what is canned or needs an approval, and once for a retried request', async () => {
    const body = {
      run_writes: true,
      cases: [{ ...right(calling('refund', 'mail', 'payout')), tool_results: { mail: 'sent' } }],
    };
    const key = keyed();
    const id = await begin(gateways.one, body, key);
    expect(await begin(gateways.two, body, key)).toBe(id);
    await ended(gateways.one, id);
    expect(sources((await resultsOf(gateways.one, id))[0].tool_calls)).toEqual([
      'refund ok live',
      'mail ok canned',
      'payout denied undefined',
    ]);
    expect(reached()).toEqual(['/refund']);
    expect(refusal(await gateways.one.post('/evaluations', { ...body, name: 'other' }, key))).toBe(
      '422 idempotency_key_reused',
    );
  });

  it('give canned results by arguments and in order, through several turns', async () => {
    const lookUp = (order: number) => calling(['lookup', { order }]);
    const all = ({ messages }: any) =>
      messages.flatMap(({ role, content }: any) => (role === 'tool' ? content : [])).join(' ');
    const tool_results = [
      { name: 'lookup', arguments: { order: 1 }, result: 'first' },
      { name: 'lookup', arguments: { order: 1 }, result: 'second' },
      { name: 'lookup', error: 'gone' },
    ];
    const turns = [say(lookUp(1), lookUp(2), lookUp(1), lookUp(1), 'Seen.'), say(all)];
    const { cases } = await evaluate(gateways.one, {
      match: 'exact',
      cases: [{ turns, tool_results, expected_output: 'first gone second second' }],
    });
    expect([cases[0].output, cases[0].status, reached()]).toEqual(['first gone second second', 'passed', []]);
  });

  it("search knowledge, but neither read nor change a user's memories", async () => {
    const gateway = await start(await store.env(), knowing({ judge: model({ base_url: judge.url }) }));
    await gateway.post('/knowledge/policies/documents', policy('Each message is free.'));
    const remember = (fact: string) => calling(['remember', { fact }]);
    await gateway.query({ user_id: 'ann', content: say(remember('Likes tea.')) });
    const chat = new Conversation();
    const input = chat.message(
      remember('Likes gin.'),
      calling(['recall_memories', { query: 'tea?' }]),
      'Done.',
    ).content;
    judge.handler = () => '{"claims":[]}';
    const { report } = await evaluate(gateway, {
      user_id: 'ann',
      run_writes: true,
      judge: 'judge',
      cases: [{ input, expected_output: 'done' }],
    });
    expect([report.passed, JSON.stringify(chat.requests).includes('Likes tea')]).toEqual([1, false]);
    expect((await gateway.get('/user-data/ann/memories')).data.items).toMatchObject([{ text: 'Likes tea.' }]);
    expect(judge.requests.at(-1).messages[1].content).toContain('Each message is free.');
    expect([report.hallucination.judged_cases, report.hallucination.rate]).toEqual([1, undefined]);
  });

  it('have a judge find unsupported claims, and count apart what it could not judge', async () => {
    judge.handler = ({ messages }) => {
      const { answer, answers, observations } = JSON.parse(messages[1].content);
      if ((answer ?? answers[0]) === 'Odd') return 'I would rather not.';
      if (answer) return JSON.stringify({ reason: 'So it is.', correct: answer.includes('lost') });
      return JSON.stringify({
        claims: answers[0].split(' ').map((claim: string) => ({ claim, supported: claim === observations[0]?.result })),
      });
    };
    const cases = ['lost stolen', 'found', 'Odd'].map((answer) => ({
      input: say(calling('lookup'), answer),
      expected_output: 'missing',
      tool_results: { lookup: 'lost' },
    }));
    const { report, cases: results } = await evaluate(gateways.one, { cases, judge: 'judge', match: 'judge' });
    expect(report.hallucination).toEqual({
      method: 'model-judged',
      judge: 'judge',
      rate: 2 / 3,
      claims: 3,
      unsupported_claims: 2,
      judged_cases: 2,
      unjudged_cases: 1,
    });
    expect([report.input_tokens, report.judge_usage.input_tokens]).toEqual([60, 60]);
    expect(results).toMatchObject([
      { status: 'passed', unsupported_claims: ['stolen'] },
      { status: 'failed', reason: 'Model-judged: So it is.' },
      { status: 'failed', judge_error: expect.stringMatching('invalid_output') },
    ]);
  });

  it('compare by case, whatever their order', async () => {
    const [fixed, broken, same] = [inTurn('No.', 'Done.'), inTurn('Done.', 'No.'), 'Done.'].map((step) => right(step));
    const before = await evaluate(gateways.one, { cases: [fixed, broken, same] });
    const after = await evaluate(gateways.one, { cases: [right(), same, broken, fixed] });
    const { data } = await gateways.two.get(`/evaluations/${after.id}/compare/${before.id}`);
    expect(data).toMatchObject({
      fixed: [{ candidate: { input: fixed.input } }],
      broken: [{ baseline: { input: broken.input } }],
      only_in_baseline: 0,
      only_in_candidate: 1,
    });
    expect(data.differences).toContainEqual({
      figure: 'accuracy',
      baseline: 2 / 3,
      candidate: 0.75,
      difference: 0.75 - 2 / 3,
    });
    expect(data.differences).toContainEqual({ figure: 'tool_success_rate' });
  });

  it('keep results masked and short', async () => {
    const many = calling(...Array(limits.keptCalls + 1).fill(['lookup', { order: 1 }]));
    const lookup = { phone: '13800138000', more: 'x'.repeat(limits.keptCharacters) };
    const { cases, report } = await evaluate(gateways.one, {
      cases: [{ input: say(many, echo), expected_output: '13800138000', tool_results: { lookup } }],
    });
    const [{ status, output, tool_calls: calls }] = cases;
    expect([status, output.length, calls.length, calls[0].result.length, report.tool_calls]).toEqual([
      'passed',
      2001,
      50,
      501,
      51,
    ]);
    expect(JSON.stringify([output, calls])).not.toContain('13800138000');
  });

  it('run only so many cases at once, stop when cancelled elsewhere, and can be deleted', async () => {
    const gate = new Gate();
    const id = await begin(gateways.one, {
      concurrency: 2,
      cases: [right(), ...[1, 2, 3].map(() => right(gate.before('Done.')))],
    });
    await until(() => gate.arrivals === 2);
    const running = (await gateways.two.get('/runs?status=running')).data.items;
    expect((await gateways.two.post(`/evaluations/${id}/cancel`)).data).toMatchObject({ status: 'cancelled', done: 1 });
    for (const { run_id } of running) await runWhen(gateways.two, run_id, 'cancelled');
    expect([running.length, gate.arrivals]).toEqual([2, 2]);
    expect((await gateways.two.delete(`/evaluations/${id}`)).data.deleted).toBe(true);
    expect(refusal(await gateways.one.get(`/evaluations/${id}`))).toBe('404 evaluation_not_found');
    expect((await gateways.one.get('/evaluations')).text).not.toContain(id);
  });

  it('refuse one too many', async () => {
    const body = { cases: [right(new Gate().before('Done.'))] };
    const ids = [];
    while (ids.length < limits.running) ids.push(await begin(gateways.one, body));
    expect(refusal(await gateways.two.post('/evaluations', body))).toBe('429 background_queue_full');
    for (const id of ids) await gateways.one.delete(`/evaluations/${id}`);
  });

  it('take an upload, and refuse mistakes before they start', async () => {
    const form = new FormData();
    form.set('file', new Blob([Buffer.from(`\uFEFFInput;Expected output\r\n${say('5')};5`, 'utf16le')]), 'cases.csv');
    form.set('concurrency', '1');
    const { data }: any = await (await fetch(`${gateways.one.url}/evaluations`, { method: 'POST', body: form })).json();
    expect(await ended(gateways.one, data.id)).toMatchObject({ name: 'cases.csv', report: { accuracy: 1 } });
    const cases = [right()];
    for (const [body, message] of [
      [{}, 'exactly one'],
      [{ cases, text: 'x' }, 'exactly one'],
      [{ cases, concurrency: limits.concurrency + 1 }, 'concurrency'],
      [{ cases, match: 'judge' }, 'name a model'],
      [{ cases, judge: 'jugde' }, 'Did you mean "judge"'],
      [{ cases: [{ ...right(), tool_results: { refnd: 1 } }] }, 'Did you mean "refund"'],
    ] as const) {
      expect((await gateways.one.post('/evaluations', body)).body).toMatchObject({
        code: 40001,
        message: expect.stringContaining(message),
      });
    }
  });

  it.each(['SIGKILL', 'SIGTERM'] as const)(
    'are continued after %s, still without a write',
    async (signal) => {
      const [env, gate, settings] = [await lasting(store), new Gate(), { sessions: { lease: '1s' } }];
      const doomed = await spawn({ ...env, SHUTDOWN_TIMEOUT: '100ms' }, settings);
      const first = new Conversation();
      const cases = [
        { input: first.message('Done.').content, expected_output: 'done' },
        right(calling('mail'), gate.before(calling('refund'))),
        right(),
      ];
      const id = await begin(doomed, { cases, concurrency: 1 });
      await until(() => gate.arrivals === 1);
      doomed.signal(signal);
      await doomed.exited;
      gate.open();
      const heir = await start(env, settings);
      expect(await ended(heir, id)).toMatchObject({ status: 'completed', report: { passed: 3, tool_calls: 2 } });
      expect([first.requests.length, reached(), (await heir.get('/runs')).data.items.length]).toEqual([1, [], 3]);
    },
    60_000,
  );

  it('spend the budget but not the rate, and are interrupted without one', async () => {
    const gateway = await start(await store.env(), {
      limits: { per_tenant: { daily_tokens: 30, rate: { requests: 1, per: '1h' } } },
    });
    const { status, reason, report } = await evaluate(gateway, { concurrency: 1, cases: [right(), right(), right()] });
    expect([status, report.passed, report.failed, reason]).toEqual([
      'interrupted',
      2,
      0,
      expect.stringMatching('daily_tokens'),
    ]);
  });

  it("are for the tenant's admins alone", async () => {
    const keys = [
      { key: 'admin', tenant: 'acme', roles: ['admin'] },
      { key: 'other-agent', tenant: 'acme', roles: ['admin'], agents: ['payroll'] },
      { key: 'other-tenant', tenant: 'globex', roles: ['admin'] },
    ];
    const gateway = await start(await store.env(), { auth: { keys, jwt }, agents: { payroll: {} } });
    const cases = [{ ...right(), user_id: 'alice' }];
    const { id, cases: results } = await evaluate(as(gateway, 'admin'), { cases });
    for (const stranger of ['other-agent', 'other-tenant'].map((key) => as(gateway, key))) {
      const path = `/evaluations/${id}`;
      const replies = [
        stranger.get(path),
        stranger.get(`${path}/cases`),
        stranger.get(`${path}/compare/${id}`),
        stranger.post(`${path}/cancel`),
        stranger.delete(path),
      ];
      expect((await Promise.all(replies)).map(refusal)).toEqual(Array(5).fill('404 evaluation_not_found'));
      expect((await stranger.get('/evaluations')).data.items).toEqual([]);
    }
    const alice = as(gateway, token());
    expect([(await alice.get('/runs')).data.items, (await alice.get(`/runs/${results[0].run_id}`)).status]).toEqual([
      [],
      404,
    ]);
    expect((await as(gateway, token({ sub: 'bob', roles: ['admin'] })).post('/evaluations', { cases })).status).toBe(
      403,
    );
    expect((await as(gateway, 'admin').post('/evaluations', { cases, run_writes: true })).status).toBe(403);
  });
});

it('shows an evaluation as interrupted once nobody has run it for too long', () => {
  const statusAfter = (ms: number) =>
    unlessStale({ view: { status: 'running' }, lease: { until: Date.now() - ms } } as any).view.status;
  expect([statusAfter(limits.resumeWithinMs - 60_000), statusAfter(limits.resumeWithinMs)]).toEqual([
    'running',
    'interrupted',
  ]);
});

it('gives up an evaluation that keeps losing its replica', async () => {
  let record: any = { view: { status: 'running' }, lease: { token: 'dead', until: Date.now() }, stalls: limits.stalls };
  const records: any = { update: async (_key: string, change: any) => (record = change(record).record) };
  await new Driver({ store: { finishTask: async () => undefined } } as any, records, 'key').finished;
  expect(record.view).toMatchObject({ status: 'interrupted', reason: expect.stringMatching('4 times') });
});
