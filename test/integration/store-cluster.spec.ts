import { closedAfterEach, unavailable } from '../support/opened-stores.js';
import { hasRedis, startCluster, until } from '../support/redis.js';
import { commitOf, newKey, storeContract } from '../support/store-contract.js';

(hasRedis ? describe : describe.skip)('the Redis store on a cluster', () => {
  const { keep, open } = closedAfterEach();
  const keyInEveryShard = () =>
    Array.from({ length: 64 }, (_, shard) => shard.toString(16).padStart(2, '0') + newKey().slice(2));

  describe('of three nodes', () => {
    let cluster: Awaited<ReturnType<typeof startCluster>>;
    beforeAll(async () => void (cluster = await startCluster({ password: 'secret' })));
    afterAll(() => cluster.close());

    it('spreads sessions over all nodes', async () => {
      const { store } = await open(cluster.url);
      await Promise.all(keyInEveryShard().map((key) => store.commit(commitOf(key), {})));
      for (const node of cluster.nodes) expect(await node.call('DBSIZE')).toBeGreaterThan(15);
    });

    it('stops start-up for a wrong password', async () => {
      await expect(open(cluster.url.replace('secret', 'wrong'))).rejects.toThrow('refused the credentials');
    });

    storeContract(() => open(cluster.url));
  });

  it('refuses callers while a node is frozen or the cluster is down, and returns by itself', async () => {
    const { url, nodes } = await keep(startCluster({ persistent: true }));
    const { store, jobs } = await open(url);
    const done: string[] = [];
    jobs.start(1, async (id) => void done.push(id));
    await jobs.add('before');
    const keys = keyInEveryShard();
    await Promise.all(keys.map((key) => store.commit(commitOf(key), {})));
    const readAll = () => Promise.all(keys.map((key) => store.read(key, {})));

    process.kill(nodes[0]!.pid, 'SIGSTOP');
    await expect(readAll()).rejects.toMatchObject(unavailable);
    await until(async () => (await nodes[1]!.call('CLUSTER', 'INFO')).includes('cluster_state:fail'));
    for (const key of keys) await expect(store.read(key, {})).rejects.toMatchObject(unavailable);
    process.kill(nodes[0]!.pid, 'SIGCONT');
    await until(readAll);

    await Promise.all(nodes.map((node) => node.kill()));
    await expect(store.ping()).rejects.toMatchObject(unavailable);
    await expect(jobs.add('refused')).rejects.toMatchObject(unavailable);
    await Promise.all(nodes.map((node) => node.restart()));
    expect((await until(readAll)).map(({ record }) => record)).toEqual(keys.map(() => 'record'));
    await until(() => jobs.add('after').then(() => done.includes('after')));
    expect(done).not.toContain('refused');
  });

  it("keeps durable commits when a node's replica takes over", async () => {
    const { url, nodes } = await keep(startCluster({ replicas: true }));
    const { store } = await open(url);
    const keys = keyInEveryShard();
    const commitAll = (keys: string[]) =>
      Promise.all(keys.map((key) => store.commit(commitOf(key, { durable: true }), {})));
    await commitAll(keys);
    for (const node of nodes.slice(0, 3)) expect(await node.call('INFO', 'commandstats')).toContain('cmdstat_wait');

    await nodes[0]!.kill();
    await until(() => commitAll(keyInEveryShard()), 60_000);
    for (const key of keys) expect(await until(() => store.read(key, {}))).toMatchObject({ record: 'record' });
  });
});
