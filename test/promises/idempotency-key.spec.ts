import { Gate } from '../support/backend.js';
import { streamedText } from '../support/client.js';
import { stores } from '../support/stores.js';
import {
  abandon,
  calling,
  closing,
  Conversation,
  inTurn,
  joined,
  keyed,
  outage,
  refusal,
  replicas,
  runWhen,
  statuses,
} from './harness.js';

describe.each(stores)('a request with an Idempotency-Key, on the $name store', (store) => {
  const gateways = replicas(store, () => ({ agents: { other: {} } }));

  it('joins its run when the first attempt timed out during a write', async () => {
    const { one, two } = gateways;
    const [chat, gate, key] = [new Conversation(), new Gate(), keyed()];
    const body = chat.message(calling('refund'), 'Refunded.');
    chat.on('refund', gate.pass);
    await abandon(one, '/agent/query', body, gate.reached, key);
    const { run_id } = await chat.run(two);
    const retry = two.query(body, key);
    await joined(two, run_id);
    gate.open();

    expect((await retry).data).toMatchObject({ run_id, status: 'completed', content: 'Refunded.' });
    expect(chat.calls()).toHaveLength(1);
    expect(chat.requests).toHaveLength(2);
  });

  it('gets the same result by any route, also after later turns', async () => {
    const { one, two } = gateways;
    const [chat, key] = [new Conversation(), keyed()];
    const body = chat.message(calling('refund'), 'Refunded.');
    const { data } = await one.query(body, key);
    await one.query(chat.message('Later.'));

    expect(await two.query(body, key)).toMatchObject({ status: 200, data });
    expect(await two.post('/agent/runs', body, key)).toMatchObject({ status: 200, data });
    const events = await (await two.stream('/agent/stream', body, key)).done;
    expect(closing(events).data).toEqual(data);
    expect(streamedText(events)).toBe('Refunded.');
    expect(chat.calls()).toHaveLength(1);
    expect(chat.requests).toHaveLength(3);
  });

  it.each(['with', 'without'])('runs once when twelve copies arrive together %s a session id', async (variant) => {
    const [chat, key] = [new Conversation(), keyed()];
    const body = { ...chat.message(calling('refund')), ...(variant === 'without' && { session_id: null }) };
    const replies = await Promise.all(
      Array.from({ length: 12 }, (_, index) => (index % 2 ? gateways.one : gateways.two).query(body, key)),
    );

    expect(replies[0]!.data).toMatchObject({ status: 'completed', tool_calls: [{ name: 'refund', status: 'ok' }] });
    for (const { data } of replies) expect(data).toEqual(replies[0]!.data);
    expect(chat.requests).toHaveLength(2);
  });

  it.each([
    { content: 'Other words' },
    { session_id: 'another' },
    { session_id: null },
    { agent: 'other' },
    { metadata: { order: 2 } },
    { time_zone: 'Asia/Shanghai' },
  ])('is refused when the body differs by %j', async (difference) => {
    const [chat, key] = [new Conversation(), keyed()];
    const body = { ...chat.message('Hello.'), metadata: { order: 1 } };
    await gateways.one.query(body, key);

    expect(refusal(await gateways.two.query({ ...body, ...difference }, key))).toBe('422 idempotency_key_reused');
    expect(chat.requests).toHaveLength(1);
  });

  it('lets one of two bodies win when they race for a key', async () => {
    const key = keyed();
    const chats = [new Conversation(), new Conversation()] as const;
    const replies = await Promise.all([
      gateways.one.query(chats[0].message(calling('refund')), key),
      gateways.two.query(chats[1].message(calling('refund')), key),
    ]);

    expect(replies.map(({ status }) => status).sort()).toEqual([200, 422]);
    expect(chats.flatMap((chat) => chat.calls())).toHaveLength(1);
  });

  it('is the same request whatever its order of keys, its nulls and its wait_seconds', async () => {
    const [chat, key] = [new Conversation(), keyed()];
    const body = chat.message('Hello.');
    const first = await gateways.one.query({ ...body, metadata: { a: 1, b: { c: 2, d: 3 } } }, key);
    const same = { metadata: { b: { d: 3, c: 2 }, a: 1 }, agent: null, wait_seconds: 30, ...body };

    expect((await gateways.two.query(same, key)).data).toEqual(first.data);
  });

  it('keeps users apart', async () => {
    const [chat, key] = [new Conversation(), keyed()];
    const { content } = chat.message('Hello.');
    const ann = await gateways.one.query({ content, user_id: 'ann' }, key);
    const bob = await gateways.two.query({ content, user_id: 'bob' }, key);

    expect([ann.data.user_id, bob.data.user_id]).toEqual(['ann', 'bob']);
    expect(bob.data.session_id).not.toBe(ann.data.session_id);
    expect((await gateways.two.with({ 'x-user-id': 'ann' }).query({ content }, key)).data).toEqual(ann.data);
    expect(chat.requests).toHaveLength(2);
  });

  it('is a new turn under a new key, even while the same words are running', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message(gate.before(calling('refund')));
    const replies = [gateways.one.query(body, keyed()), gateways.two.query(body, keyed())];
    await chat.run(gateways.one, 1);
    gate.open();
    await Promise.all(replies);

    expect(new Set(chat.calls().map(({ key }) => key)).size).toBe(2);
  });

  it('does not run again after its session was deleted, even if the id is in use again', async () => {
    const { one, two } = gateways;
    const [chat, key] = [new Conversation(), keyed()];
    const body = chat.message(calling('refund'));
    await one.query(body, key);
    await two.delete(`/sessions/${chat.id}`);
    expect(refusal(await one.query(body, key))).toBe('410 run_deleted');

    expect((await one.query(chat.message('Afresh.'))).status).toBe(200);
    expect(refusal(await two.query(body, key))).toBe('410 run_deleted');
    await one.delete(`/sessions/${chat.id}`);
    expect(refusal(await two.query(body, key))).toBe('410 run_deleted');
    expect(chat.calls()).toHaveLength(1);
  });

  it('continues a failed run once, from its last finished step', async () => {
    const { one, two } = gateways;
    const [chat, key] = [new Conversation(), keyed()];
    const body = chat.message(calling('refund'), inTurn(outage, calling('mail')), 'Refunded.');
    const failed = await one.query(body, key);
    expect(refusal(failed)).toBe('503 upstream_unavailable');
    expect(statuses(failed.data)).toEqual(['refund ok']);

    for (const { data } of await Promise.all([one, two, one, two].map((gateway) => gateway.query(body, key)))) {
      expect(data).toMatchObject({ run_id: failed.data.run_id, status: 'completed', error: null });
    }
    expect(chat.calls().map(({ path }) => path)).toEqual(['/refund', '/mail']);
    expect(await chat.runs(one)).toHaveLength(1);
  });

  it('gets its failure again once the session has moved on', async () => {
    const { one, two } = gateways;
    const [chat, key, gate] = [new Conversation(), keyed(), new Gate()];
    const body = chat.message(calling('refund'), inTurn(outage, 'Too late.'));
    const { data } = await one.query(body, key);
    const later = one.query(chat.message(gate.before('Later.')));
    await gate.reached;
    expect(await two.query(body, key)).toMatchObject({ status: 503, data });

    gate.open();
    await later;
    expect(await two.query(body, key)).toMatchObject({ status: 503, data });
    expect(chat.requests).toHaveLength(3);
  });

  it('does not revive a run that was cancelled', async () => {
    const { one, two } = gateways;
    const [chat, key] = [new Conversation(), keyed()];
    const body = chat.message(calling('payout'));
    const { data } = await one.query(body, key);
    await two.post(`/runs/${data.run_id}/cancel`);

    expect(refusal(await one.query(body, key))).toBe('409 run_cancelled');
    expect(chat.requests).toHaveLength(1);
  });

  it('runs on when its stream is closed', async () => {
    const [chat, key, gate] = [new Conversation(), keyed(), new Gate()];
    const body = chat.message(gate.before(calling('refund')), 'Refunded.');
    await abandon(gateways.one, '/agent/stream', body, gate.reached, key);
    gate.open();

    const run = await runWhen(gateways.two, (await chat.run(gateways.two)).run_id, 'completed');
    expect(statuses(run)).toEqual(['refund ok']);
  });
});
