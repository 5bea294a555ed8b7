import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import {
  calling,
  closing,
  Conversation,
  decide,
  inTurn,
  keyed,
  lasting,
  outage,
  refusal,
  replicas,
  runWhen,
  start,
  statuses,
  tool,
} from './harness.js';

describe.each(stores)('approvals, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    tools: {
      credit: tool('credit', 'POST', { approval: 'args.amount > 500' }),
      wire: tool('wire', 'POST', { approval: true, bind: { customer: 'user_id' } }),
    },
    agents: { orders: { tools: ['lookup', 'mail', 'payout', 'credit'] }, bank: { tools: ['wire'] } },
  }));
  const twoPayouts = calling(['payout', { order: 1 }], ['payout', { order: 2 }]);

  it('record the exact call, the reasoning, the decider and the reason', async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    const proposal = { text: 'The parcel was lost.', ...calling(['wire', '{"order":9007199254740993,"amount":0.1}']) };
    const waiting = await one.query({
      ...chat.message(proposal, 'Wired.'),
      agent: 'bank',
      user_id: 9223372036854775807n,
    });
    const [approval] = waiting.data.pending;
    const args = { order: 9007199254740993n, amount: 0.1, customer: '9223372036854775807' };
    expect(waiting).toMatchObject({ status: 202, data: { status: 'waiting', content: null } });
    expect(approval).toMatchObject({ kind: 'approval', status: 'pending', tool: 'wire', reasoning: proposal.text });
    expect(approval).toMatchObject({ run_id: waiting.data.run_id, session_id: chat.id, user_id: args.customer });
    expect(approval.arguments).toEqual(args);
    expect(Date.parse(approval.expires_at) - Date.parse(approval.created_at)).toBe(24 * 3_600_000);
    const supervisor = two.with({ 'x-user-id': 'sue' });
    expect((await supervisor.get(`/approvals?session_id=${chat.id}`)).data.items).toEqual([approval]);
    expect(chat.calls()).toEqual([]);

    const approved = await decide(supervisor, approval, 'approve', { reason: 'Checked.' });
    expect(approved).toMatchObject({ status: 200, data: { content: 'Wired.', pending: [] } });
    expect(chat.calls().map((call) => call.args)).toEqual([args]);
    const decision = { status: 'approved', decided_by: 'sue', reason: 'Checked.', decided_at: expect.any(String) };
    expect((await one.get(`/approvals/${approval.id}`)).data).toEqual({ ...approval, ...decision });
    expect((await one.get(`/approvals?session_id=${chat.id}`)).data.items).toEqual([]);
  });

  it.each([
    [{ amount: 500 }, 'completed', 1],
    [{ amount: 500.01 }, 'waiting', 0],
    [{}, 'waiting', 0],
  ])('follow their condition, and are needed when it errs: %j', async (args, status, count) => {
    const chat = new Conversation();

    expect((await gateways.one.query(chat.message(calling(['credit', args])))).data.status).toBe(status);
    expect(chat.calls()).toHaveLength(count);
  });

  it('close a stream with the pending list', async () => {
    const stream = await gateways.one.stream('/agent/stream', new Conversation().message(calling('payout')));

    expect(closing(await stream.done).data).toMatchObject({ status: 'waiting', pending: [{ tool: 'payout' }] });
  });

  it('do not repeat the calls beside them', async () => {
    const chat = new Conversation();
    const { data } = await gateways.one.query(chat.message(calling('payout', 'mail', 'lookup')));
    expect(statuses(data)).toEqual(['mail ok', 'lookup ok']);

    const approved = await decide(gateways.two, data.pending[0], 'approve');
    expect(statuses(approved.data)).toEqual(['payout ok', 'mail ok', 'lookup ok']);
    expect(chat.calls()).toHaveLength(3);
    expect(chat.requests).toHaveLength(2);
  });

  it('are decided in any order, and the model waits for all of them', async () => {
    const chat = new Conversation();
    const [first, second] = (await gateways.one.query(chat.message(twoPayouts))).data.pending;
    const half = await decide(gateways.two, second, 'approve');
    expect(half).toMatchObject({ status: 202, data: { status: 'waiting', pending: [first] } });
    expect(chat.requests).toHaveLength(1);

    expect(statuses((await decide(gateways.one, first, 'deny')).data)).toEqual(['payout denied', 'payout ok']);
    expect(chat.calls().map(({ args }) => args)).toEqual([{ order: 2 }]);
  });

  it('can be decided while another approved call is in flight', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    chat.on('payout', gate.pass);
    const [first, second] = (await one.query(chat.message(twoPayouts))).data.pending;
    const replies = [decide(one, second, 'approve')];
    await gate.reached;
    replies.push(decide(two, first, 'approve'));
    await until(async () => (await two.get(`/approvals/${first.id}`)).data.status === 'approved');
    expect(chat.calls()).toHaveLength(1);
    gate.open();

    for (const { data } of await Promise.all(replies)) expect(statuses(data)).toEqual(['payout ok', 'payout ok']);
    expect(chat.calls().map(({ args }) => args.order)).toEqual([2, 1]);
  });

  it('stay listed while another approved call is in flight', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    chat.on('payout', gate.pass);
    const [first, second] = (await gateways.one.query(chat.message(twoPayouts))).data.pending;
    const reply = decide(gateways.one, first, 'approve');
    await gate.reached;
    const listed = await gateways.two.get(`/approvals?session_id=${chat.id}`);
    gate.open();
    await reply;

    expect(listed.data.items).toEqual([second]);
  });

  it('run the tool once for the same decision, together or later, and keep the first decider', async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    const [approval] = (await one.query(chat.message(calling('payout'), 'Paid.'))).data.pending;
    const sue = { 'x-user-id': 'sue' };
    const replies = await Promise.all([one, two, one, two].map((each) => decide(each.with(sue), approval, 'approve')));
    replies.push(await decide(two.with({ 'x-user-id': 'tom' }), approval, 'approve'));

    for (const reply of replies) expect(reply).toMatchObject({ status: 200, data: { content: 'Paid.' } });
    expect(chat.calls()).toHaveLength(1);
    expect((await one.get(`/approvals/${approval.id}`)).data.decided_by).toBe('sue');
    expect(refusal(await decide(one, approval, 'deny'))).toBe('409 approval_decided');
  });

  it('let one of two opposite decisions win', async () => {
    const chat = new Conversation();
    const [approval] = (await gateways.one.query(chat.message(calling('payout')))).data.pending;
    const [yes, no] = await Promise.all([
      decide(gateways.one, approval, 'approve'),
      decide(gateways.two, approval, 'deny'),
    ]);

    expect([yes.status, no.status].sort()).toEqual([200, 409]);
    expect(chat.calls()).toHaveLength(yes.status === 200 ? 1 : 0);
  });

  it("give a denial's reason to the model, and never apply to the call that it proposes next", async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    const proposing = (amount: number) => ({ calls: [{ id: 'call_0', name: 'payout', arguments: { amount } }] });
    const [first] = (await one.query(chat.message(proposing(900), proposing(400)))).data.pending;
    const [second] = (await decide(two, first, 'deny', { reason: 'At most 400.' })).data.pending;
    expect(chat.seenByModel('tool')[0]).toContain('At most 400.');
    expect(second.arguments).toEqual({ amount: 400 });

    expect(refusal(await decide(one, first, 'approve'))).toBe('409 approval_decided');
    expect((await decide(one, first, 'deny')).data.pending).toEqual([second]);
    for (const id of [`${first.run_id}-2`, first.run_id, 'nonsense']) {
      expect(refusal(await decide(one, { id }, 'approve'))).toBe('404 approval_not_found');
    }
    expect(chat.calls()).toEqual([]);
  });

  it('continue the run when the decision is retried after the model failed', async () => {
    const chat = new Conversation();
    const body = chat.message(calling('payout'), inTurn(outage, 'Paid.'));
    const [approval] = (await gateways.one.query(body)).data.pending;
    const failed = await decide(gateways.one, approval, 'approve');
    expect(refusal(failed)).toBe('503 upstream_unavailable');
    expect(failed.headers['retry-after']).toBeDefined();

    expect((await decide(gateways.two, approval, 'approve')).data).toMatchObject({ status: 'completed' });
    expect(chat.calls()).toHaveLength(1);
  });

  it('answer 202 when the continued run outlasts wait_seconds', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    const [approval] = (await gateways.one.query(chat.message(calling('payout'), gate.before('Paid.')))).data.pending;

    const reply = await decide(gateways.two, approval, 'approve', { wait_seconds: 0.05 });
    expect(reply).toMatchObject({ status: 202, data: { status: 'running' } });
    gate.open();
    await runWhen(gateways.one, approval.run_id, 'completed');
  });

  it('refuse a new message with the pending list, unless it says supersede', async () => {
    const { one, two } = gateways;
    const [chat, key] = [new Conversation(), keyed()];
    const { run_id, pending } = (await one.query(chat.message(calling('payout')))).data;
    const body = chat.message('Never mind.');
    for (const path of ['/agent/query', '/agent/stream', '/agent/runs']) {
      const refused = await two.post(path, body, key);
      expect(refusal(refused)).toBe('409 approval_pending');
      expect(refused.data).toMatchObject({ run_id, pending });
    }

    expect((await two.query({ ...body, supersede: true }, key)).data.content).toBe('Never mind.');
    expect(statuses(await runWhen(one, run_id, 'cancelled'))).toEqual(['payout not_run']);
    expect(refusal(await decide(one, pending[0], 'approve'))).toBe('409 approval_decided');
    expect(chat.calls()).toEqual([]);
  });

  describe('with a turn queued behind a run that then pauses', () => {
    async function queueBehind(path: string, more: object = {}) {
      const [chat, gate] = [new Conversation(), new Gate()];
      const first = gateways.one.query(chat.message(gate.before(calling('payout')), 'Paid.'));
      await gate.reached;
      const second = gateways.two.post(path, { ...chat.message('Second.'), ...more });
      await chat.run(gateways.one, 1);
      gate.open();
      return { chat, first: await first, second: await second };
    }

    it('answer it 202, and run it after the decision', async () => {
      const { chat, first, second } = await queueBehind('/agent/query');
      expect(second).toMatchObject({ status: 202, data: { status: 'queued' } });

      await decide(gateways.one, first.data.pending[0], 'approve');
      await runWhen(gateways.two, second.data.run_id, 'completed');
      expect(chat.seenByModel('assistant').at(-1)).toBe('Paid.');
    });

    it.each(['/agent/query', '/agent/runs'])('give way when it was sent to %s with supersede', async (path) => {
      const { chat, second } = await queueBehind(path, { supersede: true });

      await until(async () => (await chat.run(gateways.one)).status === 'cancelled', 10_000);
      await runWhen(gateways.one, second.data.run_id, 'completed');
      expect(chat.calls()).toEqual([]);
    });
  });

  it('expire as denied, and a question as unanswered', async () => {
    const settings = { approvals: { ttl: '300ms' }, agents: { orders: { ask_user: true } } };
    const gateway = await start(await store.env(), settings);
    const [chat, asking] = [new Conversation(), new Conversation()];
    const { run_id, pending } = (await gateway.query(chat.message(calling('payout')))).data;
    const asked = await gateway.query(asking.message(calling(['ask_user', { question: 'Which?' }])));

    expect(statuses(await runWhen(gateway, run_id, 'completed'))).toEqual(['payout denied']);
    expect(chat.seenByModel('tool')[0]).toContain('in time');
    expect((await gateway.get(`/approvals/${pending[0].id}`)).data.status).toBe('expired');
    expect(refusal(await decide(gateway, pending[0], 'approve'))).toBe('409 approval_decided');
    expect((await decide(gateway, pending[0], 'deny')).status).toBe(200);
    expect(chat.calls()).toEqual([]);
    expect(statuses(await runWhen(gateway, asked.data.run_id, 'completed'))).toEqual(['ask_user denied']);
    await gateway.close();
  });

  it("outlast the session's ttl and the agent's timeout, and so does the request's key", async () => {
    const gateway = await start(await store.env(), { sessions: { ttl: '2s' }, agents: { orders: { timeout: '2s' } } });
    const [chat, idle, key] = [new Conversation(), new Conversation(), keyed()];
    const body = chat.message(calling('payout'));
    const { data } = await gateway.query(body, key);
    const finished = await gateway.query(idle.message('Hello.'));
    await until(async () => (await gateway.get(`/runs/${finished.data.run_id}`)).status === 404);

    expect((await gateway.get('/runs')).data.items).toEqual([data]);
    expect((await gateway.query(body, key)).data).toEqual(data);
    expect((await decide(gateway, data.pending[0], 'approve')).data.status).toBe('completed');
    await gateway.close();
  });

  it("leave their run listed for the session's ttl after it ends, however long they waited", async () => {
    const gateway = await start(await store.env(), { sessions: { ttl: '3s' } });
    const [chat, idle] = [new Conversation(), new Conversation()];
    const { data } = await gateway.query(chat.message(calling('payout')));
    const finished = await gateway.query(idle.message('Hello.'));
    await until(async () => (await gateway.get(`/runs/${finished.data.run_id}`)).status === 404);

    await decide(gateway, data.pending[0], 'approve');
    const later = await gateway.query(chat.message('Hello.'));
    expect((await chat.runs(gateway)).map(({ run_id: id }) => id)).toEqual([data.run_id, later.data.run_id]);
    await gateway.close();
  });

  describe('after a restart with another configuration', () => {
    const cases = [
      ['run a call whose tool is the same', 'same', 'approve', 'ok'],
      ['do not run a call whose URL changed', 'moved', 'approve', 'not_run'],
      ['do not run a call whose bound arguments changed', 'bound', 'approve', 'not_run'],
      ['do not run a call whose tool is gone', 'removed', 'approve', 'not_run'],
      ['do not run a denied call that no longer needs approval', 'freed', 'deny', 'denied'],
    ] as const;
    const paused = new Map<string, { chat: Conversation; approval: any }>();
    let gateway: Awaited<ReturnType<typeof start>>;

    beforeAll(async () => {
      const env = await lasting(store);
      const gated = (name: string, more = {}) => tool(name, 'POST', { approval: true, ...more });
      const before = await start(env, { tools: Object.fromEntries(cases.map(([, name]) => [name, gated(name)])) });
      for (const [, name] of cases) {
        const chat = new Conversation();
        paused.set(name, { chat, approval: (await before.query(chat.message(calling(name)))).data.pending[0] });
      }
      await before.close();
      const bound = gated('bound', { bind: { account: 'tenant' } });
      const tools = { same: gated('same'), moved: gated('elsewhere'), bound, freed: tool('freed', 'POST') };
      gateway = await start(env, { tools });
    });
    afterAll(() => gateway.close());

    it.each(cases)('%s', async (_title, name, decision, status) => {
      const { chat, approval } = paused.get(name)!;

      expect(statuses((await decide(gateway, approval, decision)).data)).toEqual([`${name} ${status}`]);
      expect(chat.calls()).toHaveLength(status === 'ok' ? 1 : 0);
    });
  });
});
