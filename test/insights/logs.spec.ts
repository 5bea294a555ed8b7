import { as, closeAll, everyRole, startShop } from '../access/harness.js';
import { lookUp, useShop } from '../api/shop.js';
import type { Client } from '../support/client.js';
import { describeOnRedis, redisStore, stores } from '../support/stores.js';

afterEach(closeAll);

const lines = async (client: Client, query = ''): Promise<any[]> =>
  (await client.get(`/insights/logs?${query}`)).data.items;
const messages = async (client: Client, query = '') => (await lines(client, query)).map(({ message }) => message);

describe.each(stores)('on the $name store', (store) => {
  const shop = useShop(store);

  it("lists a run's lines by each filter, page by page, until its session is deleted", async () => {
    const gateway = await shop.start({ env: await store.env() });
    shop.serve = (_call, _request, response) => void response.writeHead(500).end();
    shop.script(lookUp(), 'Sorry.');
    const { run_id, trace_id } = (await gateway.query({ session_id: 'one', content: 'Where is it?' })).data;
    const both = ['run finished', 'tool failed'];
    for (const query of [`run_id=${run_id}`, `trace_id=${trace_id}`, 'session_id=one', 'agent=orders']) {
      expect([query, await messages(gateway, query)]).toEqual([query, both]);
      expect(await messages(gateway, `${query}&level=warn`)).toEqual(['tool failed']);
      expect(await messages(gateway, `${query}&text=GET_order`)).toEqual(['tool failed']);
      expect(await messages(gateway, `${query}&text=Finished`)).toEqual(['run finished']);
      const first = (await gateway.get(`/insights/logs?${query}&limit=1`)).data;
      const rest = await messages(gateway, `${query}&limit=1&cursor=${first.next_cursor}`);
      expect([first.items[0].message, ...rest].sort()).toEqual(both);
    }
    expect(await lines(gateway, 'level=warn&agent=orders')).toMatchObject([
      { level: 'warn', run_id, trace_id, session_id: 'one', agent: 'orders', fields: { tool: 'get_order' } },
    ]);
    expect(await lines(gateway, 'agent=other')).toEqual([]);
    await gateway.delete('/sessions/one');
    expect([await lines(gateway, `run_id=${run_id}`), await lines(gateway, `trace_id=${trace_id}`)]).toEqual([[], []]);
  });

  it("has the upstream's failure among a failed run's lines", async () => {
    shop.script({ status: 500 });
    const { run_id } = (await shop.gateway.query({ content: 'Hello' })).data;
    expect(await lines(shop.gateway, `run_id=${run_id}`)).toMatchObject([
      { message: 'run finished', fields: { status: 'failed', err: expect.stringContaining('500') } },
      { fields: { model: 'main', error: 'upstream_unavailable' } },
    ]);
  });

  it("leads from a refused request's trace id to its line, for its own tenant alone", async () => {
    const keys = ['acme', 'globex', 'default'].map((tenant) => ({ key: tenant, tenant, roles: everyRole }));
    const limits = { per_tenant: { rate: { requests: 1, per: '1h' } } };
    const gateway = await startShop({ config: { auth: { keys }, limits }, env: await store.env() });
    const acme = as(gateway, 'acme');
    const seenBy = async ({ body }: any) => {
      const found = await Promise.all(keys.map(({ key }) => lines(as(gateway, key), `trace_id=${body.trace_id}`)));
      return found.flatMap((own, index) => own.map(({ fields }) => `${keys[index].key} ${fields.status}`));
    };
    expect(await seenBy(await acme.query({ unknown: 1 }))).toEqual(['acme 400']);
    expect(await seenBy(await acme.query('{"broken'))).toEqual(['acme 400']);
    await acme.query({ content: 'hi' });
    expect(await seenBy(await acme.query({ content: 'hi' }))).toEqual(['acme 429']);
    expect(await seenBy(await as(gateway, 'wrong').query({ content: 'hi' }))).toEqual(['default 401']);
  });
});

it('shows the lines of no tenant to the only tenant, but not to a key for some agents', async () => {
  const keys = [
    { key: 'all', tenant: 'acme', roles: everyRole },
    { key: 'some', tenant: 'acme', roles: everyRole, agents: ['payroll'] },
  ];
  const gateway = await startShop({ config: { auth: { keys } } });
  await as(gateway, 'all').query({ content: 'hi' });
  await gateway.query({ content: 'hi' });
  expect(await messages(as(gateway, 'all'))).toEqual(expect.arrayContaining(['request refused', 'run finished']));
  expect(await messages(as(gateway, 'some'))).toEqual([]);
});

it('keeps no lines when Studio is off', async () => {
  const { status, body } = await (await startShop({ config: { studio: false } })).get('/insights/logs');
  expect([status, body.message]).toEqual([404, expect.stringContaining('studio is false')]);
});

describeOnRedis('with two replicas', () => {
  it("lists the other's lines, down to those just before it shut down", async () => {
    const env = await redisStore.env();
    const [one, other] = [await startShop({ env }), await startShop({ env })];
    const { trace_id } = (await one.query({})).body;
    await one.close();
    expect(await messages(other, `trace_id=${trace_id}`)).toEqual(['request refused']);
  });
});
