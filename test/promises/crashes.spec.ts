import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import type { Gateway } from '../support/gateway.js';
import { describeOnRedis, redisStore, stores } from '../support/stores.js';
import {
  calling,
  Conversation,
  decide,
  inTurn,
  keyed,
  lasting,
  runWhen,
  spawn,
  start,
  statuses,
  tool,
} from './harness.js';

describe.each(stores)('when the process is killed, on the $name store', (store) => {
  const chats = {
    thinking: new Conversation(),
    reading: new Conversation(),
    reserving: new Conversation(),
    writing: new Conversation(),
    approved: new Conversation(),
    waiting: new Conversation(),
    background: new Conversation(),
    queued: new Conversation(),
  };
  const key = keyed();
  let bodies: Record<string, object>;
  let survivor: Gateway;

  const settled = async (chat: Conversation, status = 'completed', position = 0) =>
    runWhen(survivor, (await chat.run(survivor, position)).run_id, status);

  // One kill catches every session at a step of its own.
  beforeAll(async () => {
    const env = await lasting(store);
    // On the embedded store, a lease this long shows that start-up does not wait for it.
    const lease = store.name === 'redis' ? '2s' : '10m';
    const tools = {
      transfer: tool('transfer', 'POST', { timeout: '4s' }),
      wire: tool('wire', 'POST', { timeout: '4s', approval: true }),
    };
    const settings = { sessions: { lease }, tools };
    const doomed = await spawn(env, settings);
    const stuck = new Gate();
    const send = (path: string, body: object, options?: object) =>
      void doomed.post(path, body, options).catch(() => {});

    bodies = {
      thinking: chats.thinking.message(calling('transfer'), inTurn(stuck.pass, 'Transferred.')),
      reading: chats.reading.message(calling('lookup')),
      reserving: chats.reserving.message(calling('reserve')),
      writing: chats.writing.message(calling('transfer', 'mail'), calling('transfer')),
    };
    chats.reading.on('lookup', stuck.pass, undefined);
    chats.reserving.on('reserve', stuck.pass, undefined);
    chats.writing.on('transfer', stuck.pass, undefined);
    chats.approved.on('wire', stuck.pass);
    await doomed.query(chats.waiting.message(calling('payout')));
    const [approval] = (await doomed.query(chats.approved.message(calling('wire')))).data.pending;
    await doomed.post('/agent/runs', chats.background.message(calling('transfer'), inTurn(stuck.pass, 'Transferred.')));
    send('/agent/query', chats.queued.message(inTurn(stuck.pass, 'First.')));
    await chats.queued.run(doomed);
    send('/agent/query', chats.queued.message('Second.'));
    await chats.queued.run(doomed, 1);
    send('/agent/query', bodies.thinking!);
    send('/agent/query', bodies.reading!, key);
    send('/agent/query', bodies.reserving!);
    await until(() => stuck.arrivals === 5);
    if (store.name === 'redis') survivor = await start(env, settings);
    // The writes come last, so that the kill is well within their time-out.
    send('/agent/query', bodies.writing!);
    send(`/approvals/${approval.id}`, { decision: 'approve' });
    await until(() => stuck.arrivals === 7);
    await doomed.close();
    if (store.name === 'embedded') survivor = await start(env, settings);
  });
  afterAll(() => survivor.close());

  it('a read runs again, and a retry gets the answer', async () => {
    expect(statuses((await survivor.query(bodies.reading, key)).data)).toEqual(['lookup ok']);
    expect(chats.reading.calls()).toHaveLength(2);
    expect(chats.reading.requests).toHaveLength(2);
  });

  it('a run goes on by itself without repeating its finished steps, and a keyless retry finds it', async () => {
    const run = await settled(chats.thinking);
    expect(statuses(run)).toEqual(['transfer ok']);
    expect((await survivor.query(bodies.thinking)).data).toEqual(run);
    expect(chats.thinking.calls()).toHaveLength(1);
    const { items } = (await survivor.get(`/sessions/${chats.thinking.id}/messages`)).data;
    expect(items.map(({ role }: any) => role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
  });

  it('an idempotent call runs again with the same key', async () => {
    expect(statuses(await settled(chats.reserving))).toEqual(['reserve ok']);
    const [first, second] = chats.reserving.calls();
    expect(first!.key).toEqual(expect.any(String));
    expect(second!.key).toBe(first!.key);
  });

  it('a write is unknown, the next one runs, and a repeat needs an approval', async () => {
    const chat = chats.writing;
    const run = await settled(chat, 'waiting');
    expect(statuses(run)).toEqual(['transfer unknown', 'mail ok']);
    expect(run.pending[0].warning).toContain('may have taken effect');
    expect((await chats.waiting.run(survivor)).pending[0].warning).toBeNull();
    expect(chat.seenByModel('tool')[0]).toContain('may have taken effect');
    expect(chat.calls().map(({ path }) => path)).toEqual(['/transfer', '/mail']);

    expect((await decide(survivor, run.pending[0], 'approve')).data.status).toBe('completed');
    expect(chat.calls()[2]!.key).toBe(chat.calls()[0]!.key);
  });

  it('an approved write is unknown, and its approval is not used twice', async () => {
    const run = await settled(chats.approved);

    expect(statuses((await decide(survivor, { id: `${run.run_id}-0` }, 'approve')).data)).toEqual(['wire unknown']);
    expect(chats.approved.calls()).toHaveLength(1);
    const line = () => survivor.logs.find(({ msg, run_id }) => msg === 'run finished' && run_id === run.run_id);
    await until(line);
    expect(line()).toMatchObject({ level: 'warn', status: 'completed', unknown_writes: ['wire'] });
  });

  it('an approval still waits', async () => {
    const { pending } = await settled(chats.waiting, 'waiting');

    expect(statuses((await decide(survivor, pending[0], 'approve')).data)).toEqual(['payout ok']);
  });

  it('a background run goes on', async () => {
    expect((await settled(chats.background)).content).toBe('Transferred.');
    expect(chats.background.calls()).toHaveLength(1);
  });

  it('a queued turn keeps its place', async () => {
    expect((await settled(chats.queued, 'completed', 1)).content).toBe('Second.');
    expect(chats.queued.seenByModel('assistant')).toEqual(['First.']);
  });
});

describeOnRedis('a replica that was frozen past its lease', () => {
  it("starts no tool and stores nothing, and gives its caller the other replica's answer", async () => {
    const [env, settings] = [await redisStore.env(), { sessions: { lease: '1s' } }];
    const [chat, gate] = [new Conversation(), new Gate()];
    const frozen = await spawn(env, settings);
    const reply = frozen.query(chat.message(inTurn(gate.before(calling('refund')), calling('mail')), 'Mailed.'));
    await gate.reached;
    frozen.signal('SIGSTOP');
    const other = await start(env, settings);
    const run = await runWhen(other, (await chat.run(other)).run_id, 'completed');
    gate.open();
    frozen.signal('SIGCONT');

    expect((await reply).data).toEqual(run);
    expect((await other.get(`/runs/${run.run_id}`)).data).toEqual(run);
    expect(chat.calls().map(({ path }) => path)).toEqual(['/mail']);
    await Promise.all([frozen.close(), other.close()]);
  });
});
