import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calling, Conversation, refusal, replicas, runWhen, statuses } from './harness.js';

describe.each(stores)("a session's turns, on the $name store", (store) => {
  const gateways = replicas(store);

  it('run one at a time in order of admission, with 16 waiting at most', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const answers = Array.from({ length: 17 }, (_, index) => `Answer ${index}.`);
    const replies = [];
    for (const [index, answer] of answers.entries()) {
      replies.push((index % 2 ? two : one).query(chat.message(gate.before(answer))));
      await chat.run(one, index);
    }
    const refused = await two.query(chat.message('One too many.'));
    expect(refusal(refused)).toBe('429 session_busy');
    expect(refused.headers['retry-after']).toBe('1');
    expect(gate.arrivals).toBe(1);

    gate.open();
    expect((await Promise.all(replies)).map(({ data }) => data.content)).toEqual(answers);
    expect(chat.seenByModel('assistant')).toEqual(answers.slice(0, -1));
  });

  describe('cancelling', () => {
    it('stops a model call from any replica, and lets the next turn start', async () => {
      const { one, two } = gateways;
      const [chat, gate] = [new Conversation(), new Gate()];
      const first = one.query(chat.message(gate.pass));
      await gate.reached;
      const second = one.query(chat.message('Next.'));
      await chat.run(two, 1);

      const { run_id } = await chat.run(two);
      expect(await two.post(`/runs/${run_id}/cancel`)).toMatchObject({ status: 200, data: { status: 'cancelled' } });
      expect(refusal(await first)).toBe('409 run_cancelled');
      expect((await second).data.content).toBe('Next.');
    });

    it('takes a queued turn out of line, unseen by the model', async () => {
      const { one, two } = gateways;
      const [chat, gate] = [new Conversation(), new Gate()];
      const first = one.query(chat.message(gate.before('First.')));
      await gate.reached;
      const body = chat.message(calling('refund'));
      const second = one.query(body);
      await two.post(`/runs/${(await chat.run(two, 1)).run_id}/cancel`);
      expect(refusal(await second)).toBe('409 run_cancelled');

      gate.open();
      expect((await first).data.content).toBe('First.');
      await two.query(chat.message('Third.'));
      expect(JSON.stringify(chat.requests)).not.toContain(body.content);
    });

    it('closes the approvals of a waiting run', async () => {
      const chat = new Conversation();
      const { run_id, pending } = (await gateways.one.query(chat.message(calling('payout')))).data;
      const { data } = await gateways.two.post(`/runs/${run_id}/cancel`);
      expect(data).toMatchObject({ status: 'cancelled', pending: [] });
      expect(statuses(data)).toEqual(['payout not_run']);

      const late = await gateways.one.post(`/approvals/${pending[0].id}`, { decision: 'approve' });
      expect(refusal(late)).toBe('409 approval_decided');
      expect((await gateways.one.query(chat.message('Next.'))).status).toBe(200);
      expect(chat.calls()).toEqual([]);
    });

    it('leaves a finished run as it is', async () => {
      const { data } = await gateways.one.query(new Conversation().message('Hello.'));

      expect(await gateways.two.post(`/runs/${data.run_id}/cancel`)).toMatchObject({ status: 200, data });
    });

    it('aborts a read, waits for a write in flight, and starts no other', async () => {
      const { one, two } = gateways;
      const [chat, read, write] = [new Conversation(), new Gate(), new Gate()];
      chat.on('lookup', read.pass);
      chat.on('refund', write.pass);
      const reply = one.query(chat.message(calling('lookup', 'refund', 'mail')));
      await Promise.all([read.reached, write.reached]);
      const { run_id } = await chat.run(two);
      const cancelling = two.post(`/runs/${run_id}/cancel`);
      await chat.calls('lookup')[0]!.closed;
      expect((await two.get(`/runs/${run_id}`)).data.status).toBe('running');

      write.open();
      const { data } = await cancelling;
      expect(data.status).toBe('cancelled');
      expect(statuses(data)).toEqual(['lookup error', 'refund ok', 'mail not_run']);
      expect((await reply).data).toEqual(data);
      expect((await two.query(chat.message('Next.'))).status).toBe(200);
      expect(chat.calls('mail')).toEqual([]);
    });
  });

  describe('deleting the session', () => {
    it('cancels its runs, waits for a write in flight, and removes everything', async () => {
      const { one, two } = gateways;
      const [chat, write] = [new Conversation(), new Gate()];
      chat.on('refund', write.pass);
      const running = one.query(chat.message(calling('refund', 'mail')));
      await write.reached;
      const queued = one.query(chat.message('Never.'));
      await chat.run(two, 1);
      const { run_id } = await chat.run(two);
      let deleted = false;
      const deleting = two.delete(`/sessions/${chat.id}`).finally(() => (deleted = true));
      expect(refusal(await queued)).toBe('409 run_cancelled');
      await runWhen(two, run_id, 'running');
      expect(deleted).toBe(false);

      write.open();
      expect((await deleting).status).toBe(200);
      expect(refusal(await running)).toBe('409 run_cancelled');
      expect(chat.calls('mail')).toEqual([]);
      expect(await chat.runs(one)).toEqual([]);
      for (const path of [`/runs/${run_id}`, `/sessions/${chat.id}/messages`]) {
        expect((await one.get(path)).status).toBe(404);
      }
      await one.query(chat.message('Afresh.'));
      expect(chat.requests.at(-1).messages.map(({ role }: any) => role)).toEqual(['system', 'user']);
    });

    it('removes its approvals', async () => {
      const { one, two } = gateways;
      const chat = new Conversation();
      const [{ id }] = (await one.query(chat.message(calling('payout')))).data.pending;
      await until(async () => (await two.get(`/approvals?session_id=${chat.id}`)).data.items.length === 1);
      await two.delete(`/sessions/${chat.id}`);

      expect((await one.get(`/approvals?session_id=${chat.id}`)).data.items).toEqual([]);
      expect(refusal(await one.post(`/approvals/${id}`, { decision: 'approve' }))).toBe('404 approval_not_found');
      expect(chat.calls()).toEqual([]);
    });
  });
});
