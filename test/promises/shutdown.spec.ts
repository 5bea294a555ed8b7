import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import {
  calling,
  closing,
  Conversation,
  inTurn,
  keyed,
  lasting,
  refusal,
  runWhen,
  spawn,
  start,
  statuses,
} from './harness.js';

// A run that goes on within a test was handed over, since no lease lapses that soon.
const settings = { sessions: { lease: '10m' } };

describe.each(stores)('shutting down, on the $name store', (store) => {
  it('goes unready, takes no new work, lets runs finish, and exits without waiting out its timeout', async () => {
    const gateway = await spawn({ ...(await lasting(store)), SHUTDOWN_TIMEOUT: '10m' }, settings);
    const [chat, gate] = [new Conversation(), new Gate()];
    await gateway.query(new Conversation().message(calling('payout')));
    const running = gateway.query(chat.message(gate.before(calling('refund')), 'Refunded.'));
    const stream = await gateway.stream('/agent/stream', new Conversation().message(gate.before('Streamed.')));
    await until(() => gate.arrivals === 2);
    const queued = gateway.query(chat.message('Queued.'));
    await chat.run(gateway, 1);
    gateway.signal('SIGTERM');

    await until(async () => (await gateway.get('/health/ready')).status === 503);
    expect((await gateway.get('/health/live')).status).toBe(200);
    const refused = await gateway.query(new Conversation().message());
    expect(refusal(refused)).toBe('503 shutting_down');
    expect(refused.headers['retry-after']).toBe('1');
    gate.open();
    expect((await running).data.content).toBe('Refunded.');
    expect((await queued).data.content).toBe('Queued.');
    expect(closing(await stream.done).data.content).toBe('Streamed.');
    expect(await gateway.exited).toBe(0);
  });

  it('hands over what is left at its timeout, after any write in flight', async () => {
    const env = await lasting(store);
    const gateway = await spawn({ ...env, SHUTDOWN_TIMEOUT: '100ms' }, settings);
    const [asked, streamed, submitted, writing] = [1, 2, 3, 4].map(() => new Conversation()) as any;
    const [model, write, key] = [new Gate(), new Gate(), keyed()];
    const slow = (chat: Conversation) => chat.message(calling('refund'), inTurn(model.pass, 'Refunded.'));
    const body = slow(asked);
    const replies = [gateway.query(body, key)];
    const stream = await gateway.stream('/agent/stream', slow(streamed));
    const { run_id } = (await gateway.post('/agent/runs', slow(submitted))).data;
    const attached = await gateway.stream(`/runs/${run_id}/events`);
    writing.on('refund', write.pass);
    replies.push(gateway.query(writing.message(calling('refund', 'mail'))));
    await until(() => model.arrivals === 3 && write.arrivals === 1);
    gateway.signal('SIGTERM');

    for (const reply of await Promise.all(replies)) expect(refusal(reply)).toBe('503 shutting_down');
    for (const { done } of [stream, attached]) expect(closing(await done).error).toBe('shutting_down');
    write.open();
    expect(await gateway.exited).toBe(0);

    const successor = await start(env, settings);
    expect((await successor.query(body, key)).data.content).toBe('Refunded.');
    for (const chat of [asked, streamed, submitted, writing]) {
      const run = await runWhen(successor, (await chat.run(successor)).run_id, 'completed');
      expect(statuses(run)).toEqual(chat === writing ? ['refund ok', 'mail ok'] : ['refund ok']);
      expect(chat.calls('refund')).toHaveLength(1);
    }
    await successor.close();
  });

  it('names the run to a caller who has neither a key nor a session id to find it by', async () => {
    const gateway = await start(await store.env());
    const gate = new Gate();
    const reply = gateway.query({ content: new Conversation().message(calling('refund'), gate.pass).content });
    await gate.reached;
    const [{ run_id, session_id }] = (await gateway.get('/runs')).data.items;
    await gateway.close();

    expect((await reply).body).toMatchObject({ error: 'shutting_down', data: { run_id, session_id } });
  });
});
