import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calling, Conversation, decide, replicas, statuses, tool } from './harness.js';

describe.each(stores)("a run's tool calls, on the $name store", (store) => {
  const gateways = replicas(store, () => ({ tools: { transfer: tool('transfer', 'POST', { timeout: '2s' }) } }));

  it('each carry their own Idempotency-Key, unless they read', async () => {
    const chat = new Conversation();
    await gateways.one.query(chat.message(calling('lookup', 'reserve', 'refund', 'refund'), calling('refund')));
    await gateways.two.query(chat.message(calling('refund')));

    expect(chat.calls('lookup').map(({ key }) => key)).toEqual([undefined]);
    expect(new Set(chat.calls().flatMap(({ key }) => key ?? [])).size).toBe(5);
  });

  it.each([
    ['a time-out', new Gate().pass],
    ['a reset', 'reset' as const],
    ['a 500', { status: 500 }],
    ['a 503', { status: 503 }],
  ])('are unknown after %s of a write, whose repeat needs an approval and keeps its key', async (_name, failure) => {
    const chat = new Conversation();
    chat.on('transfer', failure, undefined);
    const transfer = calling(['transfer', { amount: 5 }]);
    const { status, data } = await gateways.one.query(chat.message(transfer, transfer));
    expect(status).toBe(202);
    expect(statuses(data)).toEqual(['transfer unknown']);
    expect(chat.seenByModel('tool')[0]).toContain('may have taken effect');
    expect(chat.calls()).toHaveLength(1);

    const approved = await decide(gateways.two, data.pending[0], 'approve');
    expect(statuses(approved.data)).toEqual(['transfer unknown', 'transfer ok']);
    expect(chat.calls()[1]!.key).toBe(chat.calls()[0]!.key);
  });

  it('keep the key when the model repeats the same arguments in another order', async () => {
    const chat = new Conversation();
    chat.on('refund', 'reset', undefined);
    const body = chat.message(
      calling(['refund', '{"order":1,"amount":5}']),
      calling(['refund', '{"amount": 5, "order": 1}']),
    );
    await decide(gateways.two, (await gateways.one.query(body)).data.pending[0], 'approve');

    expect(chat.calls()[1]!.key).toBe(chat.calls()[0]!.key);
  });

  it('get a new key for other arguments', async () => {
    const chat = new Conversation();
    chat.on('refund', { status: 400 }, undefined);
    await gateways.one.query(chat.message(calling(['refund', { amount: 5 }]), calling(['refund', { amount: 4 }])));

    expect(chat.calls()[1]!.key).not.toBe(chat.calls()[0]!.key);
  });

  it('need an approval after an unknown outcome in later turns too, for that tool and session alone', async () => {
    const [chat, other] = [new Conversation(), new Conversation()];
    chat.on('refund', { status: 502 });
    await gateways.one.query(chat.message(calling('refund')));

    const { data } = await gateways.two.query(chat.message(calling('mail', ['refund', { amount: 9 }])));
    expect(data).toMatchObject({ status: 'waiting', pending: [{ tool: 'refund' }] });
    expect(chat.calls().map(({ path }) => path)).toEqual(['/refund', '/mail']);
    expect((await gateways.two.query(other.message(calling('refund')))).status).toBe(200);
  });

  it('need an approval after an unknown outcome earlier in the same step', async () => {
    const chat = new Conversation();
    chat.on('refund', 'reset');

    expect((await gateways.one.query(chat.message(calling('refund', 'refund')))).data.status).toBe('waiting');
    expect(chat.calls()).toHaveLength(1);
  });

  it.each([
    ['refund', 409],
    ['reserve', 500],
    ['lookup', 500],
  ])('are plain errors that may be repeated when %s answers %i', async (name, status) => {
    const chat = new Conversation();
    chat.on(name, { status }, undefined);
    const { data } = await gateways.one.query(chat.message(calling(name), calling(name)));

    expect(statuses(data)).toEqual([`${name} error`, `${name} ok`]);
    expect(chat.calls()[1]!.key).toBe(chat.calls()[0]!.key);
  });

  it('read in parallel and write one at a time, with results in the order asked', async () => {
    const [chat, reads, write] = [new Conversation(), new Gate(), new Gate()];
    chat.on('lookup', reads.pass);
    chat.on('refund', write.pass);
    const reply = gateways.one.query(chat.message(calling('refund', 'lookup', 'reserve', 'lookup', 'mail', 'lookup')));
    await until(() => reads.arrivals === 3 && write.arrivals === 1);
    reads.open();
    await until(async () => (await chat.run(gateways.two)).tool_calls.length === 3);
    expect(chat.calls()).toHaveLength(4);

    write.open();
    const names = (await reply).data.tool_calls.map(({ name }: any) => name);
    expect(names).toEqual(['refund', 'lookup', 'reserve', 'lookup', 'mail', 'lookup']);
    expect(
      chat
        .calls()
        .slice(4)
        .map(({ path }) => path),
    ).toEqual(['/reserve', '/mail']);
  });
});
