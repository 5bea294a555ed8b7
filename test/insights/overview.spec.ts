import { join } from 'node:path';
import { hold, lookUp, useShop } from '../api/shop.js';
import { as, bigRefund, closeAll, everyRole, jwt, startShop, token } from '../access/harness.js';
import { type Client, until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { describeOnRedis, redisStore, stores } from '../support/stores.js';

afterEach(closeAll);

const overview = async (client: Client, query = '') => (await client.get(`/insights/overview${query}`)).data;
const totals = (series: any[]) => Object.fromEntries(series.map(({ name, total }) => [name, total]));
const keys = [
  { key: 'acme', tenant: 'acme', roles: everyRole },
  { key: 'globex', tenant: 'globex', roles: everyRole },
  { key: 'payroll', tenant: 'acme', roles: ['admin'], agents: ['payroll'] },
];

it('tells whom the credentials stand for', async () => {
  const shop = await startShop({ config: { auth: { keys, jwt } } });
  const me = async (key: string) => (await as(shop, key).get('/insights/me')).data;
  expect(await me('payroll')).toEqual({ tenant: 'acme', user_id: null, roles: ['admin'], agents: ['payroll'] });
  expect(await me(token())).toEqual({ tenant: 'acme', user_id: 'alice', roles: ['invoke'], agents: null });
});

describe.each(stores)('on the $name store', (store) => {
  const shop = useShop(store, { helper: { model: 'priced' }, boss: { model: 'priced', tools: ['helper'] } });

  it("adds up runs, errors, tokens and cost, and counts a sub-agent's tokens once", async () => {
    shop.script({ calls: [{ name: 'helper', arguments: { input: 'Look.' } }] }, lookUp(), 'Shipped.');
    const { usage } = (await shop.gateway.query({ agent: 'boss', content: 'Where is it?' })).data;
    shop.script({ status: 500 });
    await shop.gateway.query({ content: 'Hello' });

    for (const [window, count] of Object.entries({ '1h': 61, '24h': 49, '7d': 57 })) {
      const { agents, models, tools, runs, times } = await overview(shop.gateway, `?window=${window}`);
      const tokens = { input_tokens: 40, output_tokens: 20, cost: 0.08 };
      expect(usage).toEqual(tokens);
      expect(totals(agents)).toEqual({
        boss: { calls: 1, errors: 0, ...tokens },
        orders: { calls: 1, errors: 1, input_tokens: 0, output_tokens: 0, cost: 0 },
      });
      expect(totals(models)).toEqual({ fake: { calls: 5, errors: 1, ...tokens } });
      expect(totals(tools)).toMatchObject({ get_order: { calls: 1, errors: 0 } });
      expect([times.length, runs.points.length, runs.total.calls]).toEqual([count, count, 2]);
    }
    const { latencies, time_spent: spent, agents } = await overview(shop.gateway, '?agent=boss');
    const [run, model, , tool] = latencies;
    expect([agents.length, run.count, model.count, tool.count]).toEqual([1, 1, 4, 1]);
    expect(spent.model_ms + spent.tool_ms + spent.other_ms).toBeCloseTo(run.mean_ms, 0);
    expect(spent.tool_ms).toBeCloseTo(tool.mean_ms, 0);
    expect((await shop.gateway.get('/insights/overview?window=2h')).status).toBe(400);
  });

  it('shows a tenant, or a key for one agent, only its own', async () => {
    const gateway = await startShop({ config: { auth: { keys } }, env: await store.env() });
    await as(gateway, 'acme').query({ content: bigRefund });
    await as(gateway, 'acme').query({ content: 'hi', agent: 'payroll' });
    const seen = async (key: string) => {
      const { runs, pending_approvals } = await overview(as(gateway, key));
      return [runs.total.calls, runs.total.input_tokens, pending_approvals];
    };
    expect(await seen('acme')).toEqual([1, 120, 1]);
    expect(await seen('payroll')).toEqual([1, 60, 0]);
    expect(await seen('globex')).toEqual([0, 0, 0]);
  });

  it('keeps the totals of a replica that has shut down', async () => {
    const directory = temporaryDirectory();
    const env = { DATA_DIR: join(directory.path, 'data'), ...(await store.env()) };
    const first = await shop.start({ env });
    await first.query({ content: 'Hello' });
    await first.close();
    const second = await shop.start({ env });
    const { runs, replicas } = await overview(second);
    await second.close().finally(directory.remove);
    expect([runs.total.calls, replicas.length]).toEqual([1, 1]);
  });
});

describeOnRedis('with two replicas', () => {
  const shop = useShop(redisStore);

  it("shows the other's breakers, queues and running runs", async () => {
    const config: any = shop.config({ fragile: { model: 'fragile' } });
    config.models.fragile = { ...config.models.main, breaker: { failures: 1 } };
    const env = await redisStore.env();
    const [busy, idle] = [await shop.start({ config, env }), await shop.start({ config, env })];
    const held = hold('Done.');
    shop.script({ status: 500 }, held);
    await busy.query({ agent: 'fragile', content: 'Hello' });
    const asked = busy.query({ content: 'Hello' });
    await held.reached;
    const other = await until(async () => (await overview(idle)).replicas.find((one: any) => one.running_runs === 1));
    held.release.open();
    await asked;
    expect(other.breakers).toContainEqual({ kind: 'model', name: 'fragile', state: 'open' });
    expect(other.breakers).toContainEqual({ kind: 'tool', name: 'get_order', state: 'closed' });
    expect(other.queues).toContainEqual({ model: 'main', active: 1, waiting: 0, limit: expect.any(Number) });
  });
});
