import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { openIndex } from '../../src/knowledge/index/open.js';
import { add, indexContract } from '../support/index-contract.js';
import { hasPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';

(hasPostgres ? describe : describe.skip)('the PostgreSQL index', () => {
  const here = { base: 'notes', tenant: '' };
  let postgres: TestPostgres;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.close());

  describe('contract', () => indexContract(() => openIndex({ url: postgres.url })));

  it('lets replicas start at once on an empty database, and leaves no row of what is erased', async () => {
    const url = await postgres.createDatabase();
    const replicas = Array.from({ length: 4 }, () => openIndex({ url }));
    try {
      const leased = await Promise.all(replicas.map((index, at) => index.lease('sync', `${at}`, 60_000)));
      expect(leased.filter(Boolean)).toHaveLength(1);
      await add(replicas[0]!, here, [{ id: 'a', metadata: { a: 1 }, chunks: [{ text: 'tea', vector: [1, 2] }] }]);
      await replicas[1]!.delete(here, {});
      for (const table of ['collections', 'documents', 'jobs', 'uploads', 'tags', 'chunks', 'segments', 'blocks']) {
        expect(await postgres.query(`SELECT * FROM knowledge_${table}`, url)).toEqual([]);
      }
    } finally {
      await Promise.all(replicas.map((index) => index.close()));
    }
  });

  it('says what to do when its user may not add pgvector', async () => {
    const url = await postgres.createDatabase();
    await postgres.query('CREATE ROLE plain LOGIN');
    const index = openIndex({ url: url.replace('postgres@', 'plain@') });
    await expect(index.collections('notes').finally(() => index.close())).rejects.toThrow('CREATE EXTENSION vector');
  });

  it('gives up on a server that has gone silent, on old connections and new', async () => {
    const url = new URL(await postgres.createDatabase());
    const port = Number(url.port);
    let silent = false;
    const proxy = createServer((client) => {
      const server = connect(port, '127.0.0.1').on('error', () => {});
      server.pipe(client.on('error', () => {}));
      client.on('data', (bytes) => silent || server.write(bytes)).on('close', () => server.destroy());
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    url.port = `${(proxy.address() as AddressInfo).port}`;
    const index = openIndex({ url: url.href });
    try {
      await index.collections('notes');
      silent = true;
      const calls = [index.collections('notes'), index.delete(here, {}), index.delete(here, {})];
      const errors = await Promise.all(calls.map((call) => call.catch(({ error }) => error)));
      expect(errors).toEqual(Array(3).fill('store_unavailable'));
      silent = false;
      expect(await index.collections('notes')).toEqual([]);
    } finally {
      await index.close();
      proxy.close();
    }
  });

  it('fails clearly while the server is down, and recovers by itself', async () => {
    const url = await postgres.createDatabase();
    const [running, starting] = [openIndex({ url }), openIndex({ url })];
    const query = { text: 'tea', limit: 1 };
    try {
      await add(running, here, [{ id: 'a', chunks: ['tea'] }]);
      await running.search(here, query);
      await postgres.stop();
      for (const index of [running, starting]) {
        await expect(index.search(here, query)).rejects.toMatchObject({
          error: 'store_unavailable',
          retryAfterMs: 1000,
        });
        await expect(index.delete(here, {})).rejects.toThrow('The knowledge index is unavailable.');
      }
      await postgres.restart();
      for (const index of [running, starting]) expect((await index.search(here, query)).keyword).toHaveLength(1);
      expect(await running.delete(here, {})).toBe(1);
    } finally {
      await Promise.all([running.close(), starting.close()]);
    }
  });
});
