import { Gate } from '../support/backend.js';
import { type Client, streamedText, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import {
  calling,
  closing,
  Conversation,
  decide,
  inTurn,
  keyed,
  model,
  outage,
  refusal,
  replicas,
  runWhen,
  start,
  unique,
} from './harness.js';

const submit = (gateway: Client, body: object, options?: object) => gateway.post('/agent/runs', body, options);

describe.each(stores)('background runs, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    models: { brittle: model({ breaker: { failures: 1, reset: '300ms' } }) },
    agents: {
      polite: { fallback_reply: 'We are busy.' },
      patient: { model: 'brittle', fallback_reply: 'We are busy.' },
    },
  }));

  it('are accepted at once, and polled on any replica', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = { ...chat.message(calling('refund'), gate.before('Refunded.')), metadata: { batch: 7 } };
    const { status, data } = await submit(gateways.one, body);
    expect([status, data.status, data.finished_at]).toEqual([202, 'queued', null]);
    await gate.reached;
    expect(await gateways.two.get(`/runs/${data.run_id}`)).toMatchObject({ status: 200, data: { status: 'running' } });
    expect(await submit(gateways.two, body)).toMatchObject({ status: 202, data: { run_id: data.run_id } });

    gate.open();
    const run = await runWhen(gateways.two, data.run_id, 'completed');
    expect(run).toMatchObject({ content: 'Refunded.', metadata: { batch: 7 }, finished_at: expect.any(String) });
    expect(chat.calls()).toHaveLength(1);
  });

  it('keep the order of their session', async () => {
    const chat = new Conversation();
    await submit(gateways.one, chat.message('First.'));
    await submit(gateways.two, chat.message('Second.'));
    await gateways.one.query(chat.message('Third.'));

    expect(chat.seenByModel('assistant')).toEqual(['First.', 'Second.']);
  });

  it.each(['/agent/query', '/agent/runs'])('come of %s when it outlasts wait_seconds', async (path) => {
    const [chat, gate] = [new Conversation(), new Gate()];
    expect((await gateways.one.post(path, { ...chat.message('Quick.'), wait_seconds: 50 })).status).toBe(200);

    const slow = await gateways.one.post(path, { ...chat.message(gate.before('Slow.')), wait_seconds: 0.2 });
    expect(slow).toMatchObject({ status: 202, data: { status: expect.stringMatching(/queued|running/) } });
    gate.open();
    expect((await runWhen(gateways.two, slow.data.run_id, 'completed')).content).toBe('Slow.');
  });

  it('are listed newest first, by filter and in pages', async () => {
    const user = { 'x-user-id': unique() };
    const [one, two] = [gateways.one.with(user), gateways.two.with(user)];
    const [chat, other] = [new Conversation(), new Conversation()];
    const bodies = [
      chat.message(),
      chat.message(outage),
      { ...other.message(), agent: 'polite' },
      other.message(),
      chat.message(calling('payout')),
    ];
    const runs: any[] = [];
    for (const body of bodies) {
      await until(() => runs.length === 0 || Date.now() > Date.parse(runs.at(-1).created_at));
      runs.push((await submit(one, { ...body, wait_seconds: 50 })).data);
    }
    const positions = (items: any[]) => items.map((item) => runs.findIndex((run) => run.run_id === item.run_id));
    const listed = async (query: string) => positions((await two.get(`/runs?${query}`)).data.items);

    expect(await listed('')).toEqual([4, 3, 2, 1, 0]);
    expect(await listed(`session_id=${chat.id}`)).toEqual([4, 1, 0]);
    expect(await listed('agent=polite')).toEqual([2]);
    expect(await listed('status=failed')).toEqual([1]);
    expect(await listed('status=waiting')).toEqual([4]);
    expect(await listed('status=running')).toEqual([]);
    expect(await listed(`trace_id=${runs[3].trace_id}`)).toEqual([3]);
    expect(await listed(`status=completed&agent=orders&session_id=${other.id}`)).toEqual([3]);
    const pages = [];
    for (let cursor = ''; cursor !== null;) {
      const { data } = await two.get(`/runs?limit=2&cursor=${cursor}`);
      pages.push(positions(data.items));
      cursor = data.next_cursor;
    }
    expect(pages).toEqual([[4, 3], [2, 1], [0]]);
    expect(refusal(await two.get('/runs?cursor=nonsense'))).toBe('400 invalid_request');
  });

  it('replay their steps after Last-Event-ID on another replica', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message({ text: 'Looking. ', ...calling('lookup') }, gate.before(calling('refund')), 'Refunded.');
    const path = `/runs/${(await submit(one, body)).data.run_id}/events`;
    const first = await one.stream(path);
    const { id } = await until(() => first.events.find(({ event }) => event === 'tool.finished'));
    first.close();
    const second = await two.stream(path, undefined, { headers: { 'last-event-id': id! } });
    gate.open();

    const events = [...first.events, ...(await second.done)];
    const tools = events.flatMap(({ event, data }) => (event.startsWith('tool.') ? [`${event} ${data.name}`] : []));
    expect(tools).toEqual([
      'tool.started lookup',
      'tool.finished lookup',
      'tool.started refund',
      'tool.finished refund',
    ]);
    expect(streamedText(events)).toBe('Looking. Refunded.');
    expect(closing(events).data.status).toBe('completed');
    const replay = await (await two.stream(path)).done;
    expect(replay.slice(1, -1)).toEqual(events.slice(1, -1).filter(({ event }) => event !== 'text.reset'));
  });

  it('fail, and are continued by a retry, where chat would give the fallback reply', async () => {
    const [chat, key] = [new Conversation(), keyed()];
    const body = { ...chat.message(calling('refund'), inTurn(outage, 'Refunded.')), agent: 'polite' };
    const { run_id } = (await submit(gateways.one, body, key)).data;
    const failed = await runWhen(gateways.two, run_id, 'failed');
    expect(failed).toMatchObject({ content: null, degraded: false, error: { error: 'upstream_unavailable' } });

    expect(await submit(gateways.two, body, key)).toMatchObject({ status: 202, data: { run_id } });
    expect((await runWhen(gateways.one, run_id, 'completed')).content).toBe('Refunded.');
    expect(chat.calls()).toHaveLength(1);
  });

  it('wait out an open breaker', async () => {
    const chat = new Conversation();
    const body = { ...chat.message(calling('refund'), inTurn(outage, 'Refunded.')), agent: 'patient' };
    const { data } = await submit(gateways.one, { ...body, wait_seconds: 50 });

    expect(data).toMatchObject({ status: 'completed', content: 'Refunded.', degraded: false });
    expect(chat.calls()).toHaveLength(1);
  });

  describe('with one worker and a queue of two', () => {
    let gateway: Awaited<ReturnType<typeof start>>;
    let busy: Gate;

    beforeEach(async () => {
      gateway = await start(await store.env(), { background: { concurrency: 1, max_queued: 2 } });
      busy = new Gate();
    });
    afterEach(() => gateway.close());

    const slow = () => new Conversation().message(busy.before('Slow.'));
    async function occupy() {
      const { data } = await submit(gateway, slow());
      await busy.reached;
      return data;
    }

    it('refuse the third in line, but neither a retry nor chat', async () => {
      const [body, key] = [slow(), keyed()];
      const runs = [await occupy(), (await submit(gateway, slow())).data, (await submit(gateway, body, key)).data];
      const [late, lateKey] = [slow(), keyed()];
      const refused = await submit(gateway, late, lateKey);
      expect(refusal(refused)).toBe('429 background_queue_full');
      expect(refused.headers['retry-after']).toBeDefined();
      expect((await submit(gateway, body, key)).data.run_id).toBe(runs[2].run_id);
      expect((await gateway.query(new Conversation().message('Chat.'))).data.content).toBe('Chat.');
      expect(busy.arrivals).toBe(1);

      busy.open();
      for (const { run_id } of runs) await runWhen(gateway, run_id, 'completed');
      expect((await submit(gateway, late, lateKey)).status).toBe(202);
    });

    it('are cancelled while queued or running, which frees the worker', async () => {
      const [running, chat] = [await occupy(), new Conversation()];
      const queued = (await submit(gateway, chat.message(calling('refund')))).data;
      for (const { run_id } of [queued, running]) {
        expect((await gateway.post(`/runs/${run_id}/cancel`)).data.status).toBe('cancelled');
      }

      expect((await submit(gateway, { ...new Conversation().message(), wait_seconds: 50 })).status).toBe(200);
      expect(chat.requests).toEqual([]);
    });

    it('hold no worker while they wait for approval', async () => {
      const waiting = await submit(gateway, { ...new Conversation().message(calling('payout')), wait_seconds: 50 });
      expect(waiting.data.status).toBe('waiting');

      expect((await submit(gateway, { ...new Conversation().message(), wait_seconds: 50 })).status).toBe(200);
      expect((await decide(gateway, waiting.data.pending[0], 'approve')).data.status).toBe('completed');
    });
  });
});
