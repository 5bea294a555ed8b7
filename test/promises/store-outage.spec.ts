import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import type { Gateway } from '../support/gateway.js';
import { startRedis, type TestRedis } from '../support/redis.js';
import { describeOnRedis } from '../support/stores.js';
import { calling, closing, Conversation, decide, keyed, refusal, runWhen, start, statuses, tool } from './harness.js';

describeOnRedis('while Redis is down', () => {
  let redis: TestRedis;
  let one: Gateway;
  let two: Gateway;

  const ready = () =>
    Promise.all([one, two].map((gateway) => until(async () => (await gateway.get('/health/ready')).status === 200)));

  beforeAll(async () => {
    redis = await startRedis({ persistent: true });
    const settings = { sessions: { lease: '2s' }, tools: { transfer: tool('transfer', 'POST', { timeout: '3s' }) } };
    one = await start({ REDIS_URL: redis.url }, settings);
    two = await start({ REDIS_URL: redis.url }, settings);
  });
  afterAll(async () => {
    await Promise.all([one.close(), two.close()]);
    await redis.close();
  });

  it('requests get a 503 and no tool starts; afterwards everything goes on, once', async () => {
    const [thinking, writing, waiting, refused] = [1, 2, 3, 4].map(() => new Conversation()) as any;
    const [model, write, key] = [new Gate(), new Gate(), keyed()];
    const [approval] = (await one.query(waiting.message(calling('payout')))).data.pending;
    const body = thinking.message(model.before(calling('lookup', 'refund')), 'Refunded.');
    const reply = one.query(body, key);
    writing.on('transfer', write.pass);
    await model.reached;
    const stream = await one.stream('/agent/stream', writing.message(calling('transfer', 'mail')));
    await write.reached;
    const leaseEnd = Date.now() + 5000;
    await redis.kill();
    model.open();
    write.open();

    expect(refusal(await reply)).toBe('503 store_unavailable');
    expect(closing(await stream.done).error).toBe('store_unavailable');
    const replies = await Promise.all([
      ...['/agent/query', '/agent/stream', '/agent/runs'].map((path) => two.post(path, refused.message())),
      two.query(body, key),
      decide(two, approval, 'approve'),
      two.get('/runs'),
      two.delete(`/sessions/${waiting.id}`),
      two.get('/health/ready'),
    ]);
    for (const each of replies) {
      expect(refusal(each)).toBe('503 store_unavailable');
      expect(each.headers['retry-after']).toBeDefined();
    }
    expect((await two.get('/health/live')).status).toBe(200);
    // The outage outlasts every lease, so the other replica could take the write for a lost one.
    await until(() => Date.now() > leaseEnd);
    expect([thinking, waiting, refused].flatMap((chat) => chat.calls())).toEqual([]);
    expect(writing.calls('mail')).toEqual([]);

    await redis.restart();
    await ready();
    expect(statuses((await two.query(body, key)).data)).toEqual(['lookup ok', 'refund ok']);
    expect(thinking.calls()).toHaveLength(2);
    expect(statuses(await runWhen(two, stream.events[0]!.data.run_id, 'completed'))).toEqual([
      'transfer ok',
      'mail ok',
    ]);
    expect(writing.calls()).toHaveLength(2);
    expect(statuses((await decide(two, approval, 'approve')).data)).toEqual(['payout ok']);
    expect(refused.requests).toEqual([]);
    expect((await one.post('/agent/runs', { ...refused.message(), wait_seconds: 50 })).status).toBe(200);
  });

  it('a request that a frozen Redis stores after its 503 is not run twice by the retry', async () => {
    await ready();
    const chat = new Conversation();
    const body = chat.message(calling('refund'));
    process.kill(redis.pid, 'SIGSTOP');
    const refused = await one.query(body).finally(() => process.kill(redis.pid, 'SIGCONT'));
    expect(refusal(refused)).toBe('503 store_unavailable');

    await ready();
    expect((await two.query(body)).data.status).toBe('completed');
    expect(await chat.runs(two)).toHaveLength(1);
    expect(chat.calls()).toHaveLength(1);
  });
});
