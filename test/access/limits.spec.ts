import { jest } from '@jest/globals';
import { dayEnds } from '../../src/access/day.js';
import { Quotas } from '../../src/access/quotas.js';
import { limitsSchema } from '../../src/config/access-schema.js';
import type { ModelRequest } from '../../src/core/model.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { describeOnRedis, redisStore, stores } from '../support/stores.js';
import { as, closeAll, closedLater, obedientModel, smallRefund, startShop } from './harness.js';

afterEach(closeAll);

const auth = { keys: ['acme', 'globex'].map((tenant) => ({ key: tenant, tenant })) };
const hourly = (requests: number) => ({ rate: { requests, per: '1h' } });
const keyed = (key: string) => ({ headers: { 'idempotency-key': key } });
const main = { base_url: 'http://localhost', model: 'm' };
// Where it is about noon, so that no day ends during a test.
const hoursBehind = new Date().getUTCHours() - 12;
const time_zone = `Etc/GMT${hoursBehind < 0 ? '' : '+'}${hoursBehind}`;

async function statuses(shop: any, tenant: string, ...users: (string | undefined)[]) {
  const seen = [];
  for (const user of users) seen.push((await as(shop, tenant, user).query({ content: 'hi' })).status);
  return seen;
}

describe.each(stores)('on the $name store', (store) => {
  const start = async (limits: object, { config, ...rest }: any = {}) =>
    startShop({ config: { auth, limits: { time_zone, ...limits }, ...config }, env: await store.env(), ...rest });

  it("a user's refused messages take nothing from the tenant, nor a tenant's from another", async () => {
    const shop = await start({ per_tenant: hourly(3), per_user: hourly(1) });
    const users = ['ann', 'ann', 'ann', 'ann', 'bob', undefined, 'cy'];
    expect(await statuses(shop, 'acme', ...users)).toEqual([200, 429, 429, 429, 200, 200, 429]);
    expect(await statuses(shop, 'globex', 'ann')).toEqual([200]);
    expect(shop.model.calls).toBe(4);
  });

  it('a refusal says when to come back, opens no stream and leaves the session as it was', async () => {
    const ann = as(await start({ per_user: hourly(1) }), 'acme', 'ann');
    await ann.query({ session_id: 'one', content: 'first' });
    for (const path of ['/agent/query', '/agent/stream', '/agent/runs']) {
      const { status, headers } = await ann.post(path, { session_id: 'one', content: 'second' });
      expect([status, headers['x-error']]).toEqual([429, 'rate_limited']);
      expect(Math.abs(headers['retry-after'] - 3500)).toBeLessThanOrEqual(100);
    }
    expect((await ann.get('/sessions/one/messages')).data.items).toHaveLength(2);
  });

  it('a refused message is admitted, under the same key, in the next window', async () => {
    const ann = as(await start({ per_user: { rate: { requests: 1, per: '500ms' } } }), 'acme', 'ann');
    let attempt = 0;
    const ask = async () => (await ann.query({ content: 'hi' }, keyed(`k${attempt}`))).status;
    await until(async () => ++attempt && (await ask()) === 429);
    await until(async () => (await ask()) === 200);
  });

  it.each([hourly(1), { daily_tokens: 200 }])('a retry gets its finished refund, past %j', async (per_user) => {
    const shop = await start({ per_user });
    const ann = as(shop, 'acme', 'ann');
    const first = await ann.query({ content: smallRefund }, keyed('a'));
    expect((await ann.query({ content: smallRefund }, keyed('b'))).status).toBe(429);
    const retry = await ann.query({ content: smallRefund }, keyed('a'));
    expect([retry.status, retry.data.run_id, shop.received.length]).toEqual([200, first.data.run_id, 1]);
  });

  it("a tenant's own limits replace the defaults one by one", async () => {
    const tenants = { acme: { per_user: { rate: 'unlimited' } } };
    const shop = await start({ per_user: { ...hourly(1), daily_tokens: 300 }, tenants });
    expect(await statuses(shop, 'acme', 'ann', 'ann', 'ann', 'ann')).toEqual([200, 200, 200, 429]);
    expect(await statuses(shop, 'globex', 'ann', 'ann')).toEqual([200, 429]);
  });

  it('counts outlast a restart', async () => {
    const directory = temporaryDirectory();
    closedLater({ close: directory.remove });
    const env = { DATA_DIR: directory.path, ...(await store.env()) };
    const first = await start({ per_user: { daily_tokens: 200 } }, { env });
    expect(await statuses(first, 'acme', 'ann')).toEqual([200]);
    await first.close();
    const second = await start({ per_user: { daily_tokens: 200 } }, { env });
    expect(await statuses(second, 'acme', 'ann', 'ann')).toEqual([200, 429]);
  });

  it('a cost budget holds until midnight', async () => {
    const models = { main: { ...main, price: { input: 1, output: 1 } } };
    const shop = await start({ per_tenant: { daily_cost: 0.00015 } }, { config: { models } });
    expect(await statuses(shop, 'acme', 'ann', 'bob')).toEqual([200, 200]);
    const { body, headers } = await as(shop, 'acme', 'cy').query({ content: 'hi' });
    expect(body).toMatchObject({ code: 42904, data: null, message: expect.stringMatching(/tenant.*daily_cost/) });
    expect(Math.abs(headers['retry-after'] / 3600 - 11.5)).toBeLessThan(0.6);
  });

  it('queued background runs stop when the budget is gone', async () => {
    let open!: () => void;
    const gate = new Promise<void>((resolve) => (open = resolve));
    const options = { model: obedientModel(() => gate), config: { background: { concurrency: 1 } } };
    const acme = as(await start({ per_tenant: { daily_tokens: 200 } }, options), 'acme');
    for (const user_id of 'abcde')
      expect((await acme.post('/agent/runs', { content: 'hi', user_id })).status).toBe(202);
    open();
    await until(async () => (await acme.get('/runs?status=failed')).data.items.length === 3);
    expect(options.model.calls).toBe(2);
  });

  it('a stream that is closed early is still paid for', async () => {
    const model = obedientModel(({ emit, signal }: ModelRequest) => {
      emit?.({ type: 'text.delta', text: 'word '.repeat(300) });
      return emit && new Promise((resolve) => signal.addEventListener('abort', resolve));
    });
    const shop = await start({ per_user: { daily_tokens: 200 } }, { model });
    const stream = await as(shop, 'acme', 'ann').stream('/agent/stream', { content: 'hi' });
    await until(() => stream.events.some(({ event }) => event === 'text.delta'));
    stream.close();
    await until(async () => (await as(shop, 'acme').get('/runs?status=cancelled')).data.items.length);
    expect(await statuses(shop, 'acme', 'ann')).toEqual([429]);
  });
});

describeOnRedis('replicas', () => {
  it('admit exactly the rate between them', async () => {
    const options = { config: { auth, limits: { per_tenant: hourly(7) } }, env: await redisStore.env() };
    const shops = [await startShop(options), await startShop(options)];
    const seen = await Promise.all(Array.from({ length: 20 }, (_, n) => statuses(shops[n % 2], 'acme', `u${n}`)));
    expect(seen.flat().sort()).toEqual([...Array(7).fill(200), ...Array(13).fill(429)]);
  });

  it('share a budget, and a run that it stopped goes on without repeating its write', async () => {
    const env = await redisStore.env();
    const start = (daily_tokens: number) =>
      startShop({ config: { auth, limits: { time_zone, per_user: { daily_tokens } } }, env });
    const [tight, raised] = [await start(100), await start(200)];
    const ask = (shop: any) => as(shop, 'acme', 'ann').query({ content: smallRefund }, keyed('a'));
    const stopped = await ask(tight);
    expect(stopped.body).toMatchObject({ code: 42904, data: { tool_calls: [{ name: 'refund', status: 'ok' }] } });
    expect(Number(stopped.headers['retry-after'])).toBeGreaterThan(3600);
    expect((await ask(tight)).data.run_id).toBe(stopped.data.run_id);
    expect((await ask(raised)).data).toMatchObject({ run_id: stopped.data.run_id, status: 'completed' });
    expect([tight.received.length, raised.received.length, tight.model.calls]).toEqual([1, 0, 1]);
    expect(await statuses(raised, 'acme', 'ann')).toEqual([429]);
  });
});

describe('settings', () => {
  const priced = { ...main, price: { input: 1, output: 1 }, fallback: ['spare'] };

  it.each([
    [{ limits: { per_user: { daily_cost: 1 } } }, /"main" has no price/],
    [
      { limits: { tenants: { a: { per_tenant: { daily_cost: 1 } } } }, models: { main: priced, spare: main } },
      /"spare"/,
    ],
    [{ limits: { per_user: { rate: 60 } } }, /rate: Write a rate such as/],
    [{ limits: { time_zone: 'Mars' } }, /IANA/],
  ])('that could not hold stop start-up: %#', (config, problem) =>
    expect(startShop({ config })).rejects.toThrow(problem),
  );
});

describe('quotas', () => {
  const payer = { tenant: 'acme', userId: 'ann' };
  const usage = { inputTokens: 60, outputTokens: 40 };
  const budget = limitsSchema.parse({ per_user: { daily_tokens: 100 } });
  const storeThat = () => ({ count: jest.fn<(...args: any[]) => Promise<any>>(async () => [{ total: 0 }]) });
  beforeEach(() => void jest.useFakeTimers({ now: new Date('2030-01-01T12:00:00Z') }));
  afterEach(() => void jest.useRealTimers());

  it.each([
    [limitsSchema.parse({}), 0],
    [limitsSchema.parse({ per_user: hourly(5) }), 1],
    [limitsSchema.parse({ per_user: { daily_tokens: 900 } }), 2],
  ])('cost a turn with two model calls few commands: %#', async (limits, commands) => {
    const store = storeThat();
    const quotas = new Quotas(limits, store);
    await quotas.refusal(payer);
    for (let step = 0; step < 2; step++) await quotas.check(payer).then(() => quotas.spend(payer, usage));
    await jest.advanceTimersByTimeAsync(1000);
    expect(store.count).toHaveBeenCalledTimes(commands);
  });

  it('let a run go on through an outage of the store, and count its usage afterwards', async () => {
    const store = storeThat();
    store.count.mockRejectedValueOnce(new Error('down')).mockRejectedValueOnce(new Error('down'));
    const quotas = new Quotas(budget, store);
    await quotas.check(payer);
    quotas.spend(payer, usage);
    await jest.advanceTimersByTimeAsync(60_000);
    expect(store.count.mock.calls.map(([, [{ add }]]) => add)).toEqual([0, 100, 100]);
  });

  it("see other replicas' usage before a later model call, and add what they have not sent yet", async () => {
    const store = storeThat();
    const quotas = new Quotas(limitsSchema.parse({ per_user: { daily_tokens: 500 } }), store);
    await quotas.check(payer);
    store.count.mockResolvedValue([{ total: 450 }]);
    await jest.advanceTimersByTimeAsync(300);
    quotas.spend(payer, usage);
    await expect(quotas.check(payer)).rejects.toMatchObject({ error: 'budget_exhausted' });
  });

  it('count each day apart', async () => {
    const store = storeThat();
    const quotas = new Quotas(budget, store);
    for (const time of ['01T12:00:00', '01T23:59:59', '02T00:00:00']) {
      jest.setSystemTime(new Date(`2030-01-${time}Z`));
      quotas.spend(payer, usage);
      await quotas.close();
    }
    const [noon, late, next] = store.count.mock.calls.map(([, [{ name }]]) => name);
    expect([late === noon, next === noon]).toEqual([true, false]);
  });

  it.each([
    ['Asia/Shanghai', '2030-01-01T16:00:00Z', '2030-01-02T16:00:00Z'],
    ['America/New_York', '2024-11-03T04:00:00Z', '2024-11-04T05:00:00Z'],
    ['America/Santiago', '2024-09-07T12:00:00Z', '2024-09-08T04:00:00Z'],
  ])('end a day in %s', (zone, now, end) => expect(dayEnds(zone)(Date.parse(now))).toBe(Date.parse(end)));
});
