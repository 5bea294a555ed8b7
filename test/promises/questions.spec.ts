import { Gate } from '../support/backend.js';
import { stores } from '../support/stores.js';
import {
  abandon,
  calling,
  Conversation,
  decide,
  inTurn,
  joined,
  keyed,
  outage,
  refusal,
  replicas,
  runWhen,
} from './harness.js';

const asking = (question: string, options?: string[]) => calling(['ask_user', { question, options }]);

describe.each(stores)("an agent's question, on the $name store", (store) => {
  const gateways = replicas(store, () => ({
    agents: { orders: { ask_user: true }, humble: { on_tool_errors: 'ask_user', max_tool_errors: 2 } },
  }));
  const yes = ({ id }: Conversation) => ({ session_id: id, content: 'Yes' });

  it("is answered by the session's next message", async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    const asked = await one.query(chat.message(asking('Refund it?', ['Yes', 'No']), 'Refunded.'));
    expect(asked.status).toBe(202);
    expect(asked.data.pending).toMatchObject([{ kind: 'question', question: 'Refund it?', options: ['Yes', 'No'] }]);
    expect((await two.get(`/approvals?session_id=${chat.id}`)).data.items).toEqual([]);
    expect(refusal(await decide(two, asked.data.pending[0], 'approve'))).toBe('404 approval_not_found');

    expect((await two.query(yes(chat))).data).toMatchObject({ run_id: asked.data.run_id, content: 'Refunded.' });
    expect(chat.seenByModel('tool')).toEqual(['Yes']);
    const { items } = (await one.get(`/sessions/${chat.id}/messages`)).data;
    expect(items[2]).toMatchObject({ role: 'user', content: 'Yes' });
  });

  it('is not answered by a retry of the message that led to it', async () => {
    for (const options of [keyed(), {}]) {
      const body = new Conversation().message(asking('Sure?'));
      const { data } = await gateways.one.query(body, options);

      expect((await gateways.two.query(body, options)).data).toEqual(data);
    }
  });

  describe.each([
    ['with', keyed],
    ['without', () => ({})],
  ])('when the answer is retried %s a key', (_name, optionsOf) => {
    it('joins the run', async () => {
      const { one, two } = gateways;
      const [chat, gate, options] = [new Conversation(), new Gate(), optionsOf()];
      const { run_id } = (await one.query(chat.message(asking('Sure?'), gate.before(calling('refund'))))).data;
      await abandon(one, '/agent/query', yes(chat), gate.reached, options);
      const retry = two.query(yes(chat), options);
      await joined(two, run_id);
      gate.open();

      expect((await retry).data).toMatchObject({ run_id, status: 'completed' });
      expect(chat.calls()).toHaveLength(1);
    });

    it('continues the run after a failure', async () => {
      const [chat, options] = [new Conversation(), optionsOf()];
      const body = chat.message(asking('Sure?'), calling('refund'), inTurn(outage, 'Refunded.'));
      const { run_id } = (await gateways.one.query(body)).data;
      expect((await gateways.one.query(yes(chat), options)).status).toBe(503);

      expect((await gateways.two.query(yes(chat), options)).data).toMatchObject({ run_id, content: 'Refunded.' });
      expect(chat.calls()).toHaveLength(1);
    });

    it('does not answer a second question that the caller has not seen', async () => {
      const { one, two } = gateways;
      const [chat, gate, options] = [new Conversation(), new Gate(), optionsOf()];
      const body = chat.message(asking('This one?'), gate.before(asking('And all others?')), calling('refund'));
      const { run_id } = (await one.query(body)).data;
      await abandon(one, '/agent/query', yes(chat), gate.reached, options);
      gate.open();
      await runWhen(two, run_id, 'waiting');
      expect((await two.query(yes(chat), options)).data.pending).toMatchObject([{ question: 'And all others?' }]);
      expect(chat.calls()).toEqual([]);

      expect((await one.query(yes(chat), optionsOf())).data.status).toBe('completed');
    });
  });

  it('is answered after an approval of the same step is decided', async () => {
    const chat = new Conversation();
    const { data } = await gateways.one.query(chat.message(calling(['ask_user', { question: 'Sure?' }], 'payout')));
    expect(refusal(await gateways.two.query(yes(chat)))).toBe('409 approval_pending');

    await decide(
      gateways.two,
      data.pending.find(({ kind }: any) => kind === 'approval'),
      'deny',
    );
    expect((await gateways.one.query(yes(chat))).data).toMatchObject({ run_id: data.run_id, status: 'completed' });
  });

  it('is dropped by a message that says supersede', async () => {
    const chat = new Conversation();
    const { run_id } = (await gateways.one.query(chat.message(asking('Sure?')))).data;

    expect((await gateways.two.query({ ...chat.message('New.'), supersede: true })).data.content).toBe('New.');
    await runWhen(gateways.one, run_id, 'cancelled');
  });

  it('is asked in place of failing after repeated tool errors, in turn after turn', async () => {
    const chat = new Conversation();
    chat.on('lookup', { status: 500 });
    for (let turn = 0; turn < 2; turn++) {
      const body = chat.message(calling('lookup'), calling('lookup'), 'Not reached.', 'Gave up.');
      const { data } = await gateways.one.query({ ...body, agent: 'humble' });
      expect(data.pending).toMatchObject([{ kind: 'question', question: expect.stringContaining('lookup') }]);

      const answered = await gateways.two.query({ session_id: chat.id, content: 'Leave it.', agent: 'humble' });
      expect(answered.data).toMatchObject({ run_id: data.run_id, content: 'Gave up.' });
      expect(chat.seenByModel('tool').at(-1)).toBe('Leave it.');
    }
  });
});
