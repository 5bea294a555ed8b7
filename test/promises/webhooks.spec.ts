import { Webhook } from 'standardwebhooks';
import { type Backend, type BackendCall, Gate, startBackend } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calling, Conversation, decide, inTurn, lasting, outage, replicas, spawn, start } from './harness.js';

const secretOf = (text: string) => `whsec_${Buffer.from(text).toString('base64')}`;
const secret = secretOf('a key of thirty-two bytes, truly');
const verify = ({ body, headers }: BackendCall, key = secret) => new Webhook(key).verify(body, headers as any) as any;

let receiver: Backend;
beforeAll(async () => (receiver = await startBackend()));
afterEach(() => (receiver.handler = () => undefined));
afterAll(() => receiver.close());

/** Waits for this many deliveries about a session. */
function deliveries({ id }: Conversation, count: number, path = '/all') {
  return until(() => {
    const calls = receiver.ledger.filter((call) => call.path === path && call.args.data.session_id === id);
    return calls.length >= count ? calls : undefined;
  });
}

const byType = (calls: BackendCall[]) => Object.fromEntries(calls.map((call) => [call.args.type, verify(call).data]));

describe.each(stores)('webhooks, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    agents: { orders: { ask_user: true } },
    webhooks: [
      { url: `${receiver.url}/all`, secret },
      { url: `${receiver.url}/finished`, secret: 'plain text', events: ['run.finished'] },
      { url: `${receiver.url}/shared`, secret: 'for runs', events: ['run.finished'] },
      { url: `${receiver.url}/shared`, secret: 'for approvals', events: ['approval.requested'] },
    ],
  }));

  it('tell of an approval and its run, signed, to each receiver that asked', async () => {
    const chat = new Conversation();
    const body = chat.message(calling(['payout', '{"order":9007199254740993}']), '退款完成');
    const [approval] = (await gateways.one.query(body)).data.pending;
    const [requested] = await deliveries(chat, 1);
    expect(requested!.args).toMatchObject({ type: 'approval.requested', tenant: 'default', data: approval });
    expect(() => verify(requested!, secretOf('another key'))).toThrow();

    const { data } = await decide(gateways.two.with({ 'x-user-id': 'sue' }), approval, 'approve');
    const calls = await deliveries(chat, 3);
    expect(byType(calls)).toMatchObject({
      'approval.requested': { id: approval.id },
      'approval.resolved': { id: approval.id, status: 'approved', decided_by: 'sue' },
      'run.finished': data,
    });
    expect(new Set(calls.map(({ headers }) => headers['webhook-id'])).size).toBe(3);
    const finished = await deliveries(chat, 1, '/finished');
    expect(finished.map((call) => verify(call, secretOf('plain text')).type)).toEqual(['run.finished']);
  });

  it('are signed with the secret of the entry that asked for them, when two share a URL', async () => {
    const chat = new Conversation();
    await gateways.one.query(chat.message(calling('payout')));

    const [call] = await deliveries(chat, 1, '/shared');
    expect(verify(call!, secretOf('for approvals')).type).toBe('approval.requested');
  });

  it('tell of a question, a cancellation and a failure', async () => {
    const [cancelled, failed] = [new Conversation(), new Conversation()];
    const { data } = await gateways.one.query(
      cancelled.message(calling(['ask_user', { question: 'Sure?' }], 'payout')),
    );
    await gateways.two.post(`/runs/${data.run_id}/cancel`);
    await gateways.one.query(failed.message(outage));

    expect(byType(await deliveries(cancelled, 4))).toMatchObject({
      'question.asked': { question: 'Sure?' },
      'approval.resolved': { status: 'cancelled' },
      'run.finished': { status: 'cancelled' },
    });
    expect(byType(await deliveries(failed, 1))['run.finished'].error.error).toBe('upstream_unavailable');
  });

  it('are sent again with the same id until they are taken, and hold up nothing meanwhile', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    const reply = inTurn(gate.before({ status: 500 }), undefined);
    receiver.handler = ({ path, args }) => (path === '/all' && args.data.session_id === chat.id ? reply() : undefined);
    await gateways.one.query(chat.message('Hello.'));
    await gate.reached;
    const other = new Conversation();
    await gateways.two.query(other.message('Hello.'));
    await deliveries(other, 1);
    gate.open();

    const [first, second] = await deliveries(chat, 2);
    expect(second!.headers['webhook-id']).toBe(first!.headers['webhook-id']);
    expect(verify(second!)).toEqual(verify(first!));
  });

  it('outlive the process that should have sent them', async () => {
    const [env, chat] = [await lasting(store), new Conversation()];
    const settings = { webhooks: [{ url: `${receiver.url}/all`, secret }] };
    const doomed = await spawn(env, settings);
    receiver.handler = () => ({ status: 503 });
    const { data } = await doomed.query(chat.message('Hello.'));
    await doomed.close();
    const taken: BackendCall[] = [];
    receiver.handler = (call) => void taken.push(call);
    const successor = await start(env, settings);

    expect(verify(await until(() => taken.find(({ args }) => args.data.run_id === data.run_id))).data).toEqual(data);
    await successor.close();
  });
});
