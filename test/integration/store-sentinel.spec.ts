import { setTimeout } from 'node:timers/promises';
import { closedAfterEach, unavailable } from '../support/opened-stores.js';
import { hasRedis, isReplicated, startRedis, startSentinel, until } from '../support/redis.js';
import { commitOf, newKey } from '../support/store-contract.js';

(hasRedis ? describe : describe.skip)('the Redis store with replicas', () => {
  const { keep, open } = closedAfterEach();
  const durable = (key = newKey()) => commitOf(key, { durable: true });

  it('keeps every acknowledged durable commit through a failover under load, and goes on', async () => {
    const sentinel = await keep(startSentinel({ password: 'p@ss/word' }));
    await expect(open(`${sentinel.url}x`)).rejects.toThrow('Check sentinel_password');
    const { store, jobs } = await open(sentinel.url, { prefix: 'shared' });
    const heard: string[] = [];
    const done: string[] = [];
    (await open(sentinel.url, { prefix: 'shared' })).store.onChange((key) => heard.push(key));
    jobs.start(1, async (id) => void done.push(id));
    await until(() => jobs.add('before').then(() => done.includes('before')));

    const acknowledged: string[] = [];
    let writing = true;
    const writers = Array.from({ length: 8 }, async () => {
      while (writing) {
        const key = await until(async (key = newKey()) => (await store.commit(durable(key), {}), key), 90_000);
        acknowledged.push(key);
      }
    });
    try {
      await until(() => acknowledged.length > 200);
      await sentinel.failover();
      const before = acknowledged.length;
      await until(() => acknowledged.length > before + 200);
    } finally {
      writing = false;
      await Promise.all(writers);
    }

    for (const key of acknowledged) expect((await store.read(key, {})).record).toBe('record');
    await until(() => jobs.add('after').then(() => done.includes('after')));
    await until(() => store.commit(commitOf(newKey(), { notify: true }), {}).then(() => heard.length > 0));
  });

  it('moves on from a frozen primary', async () => {
    const { url, primary } = await keep(startSentinel());
    const { store } = await open(url);
    const commit = durable();
    await store.commit(commit, {});
    process.kill(primary.pid, 'SIGSTOP');
    await expect(store.commit(durable(), {})).rejects.toMatchObject(unavailable);
    await until(() => store.commit(durable(), {}).then(() => true), 60_000);
    expect(await until(() => store.read(commit.key, {}))).toMatchObject({ version: commit.version });
  });

  it('refuses only durable commits while the replica is frozen or gone', async () => {
    const primary = await keep(startRedis());
    const replica = await keep(startRedis({ args: ['--replicaof', '127.0.0.1', `${primary.port}`] }));
    await until(() => isReplicated(primary));
    const { store } = await open(primary.url);
    const unconcerned = await open(primary.url, { waitReplicas: 0 });
    const demanding = await open(primary.url, { waitReplicas: 2 });
    await store.commit(durable(), {});
    await expect(demanding.store.commit(durable(), {})).rejects.toMatchObject(unavailable);

    process.kill(replica.pid, 'SIGSTOP');
    const commit = durable();
    await expect(store.commit(commit, {})).rejects.toMatchObject(unavailable);
    const isWaiting = async () => /flags=b.*cmd=wait/.test(await primary.call('CLIENT', 'LIST'));
    await until(async function plainCommitOvertakesAWait() {
      const waiting = store.commit(durable(), {}).catch(() => {});
      await setTimeout(50);
      const overtook = (await isWaiting()) && (await store.commit(commitOf(newKey()), {}).then(isWaiting));
      await waiting;
      return overtook;
    });
    // Sent again, it finds itself applied, but the replica still does not have it.
    await expect(store.commit(commit, {})).rejects.toMatchObject(unavailable);
    expect(await unconcerned.store.commit(durable(), {})).toBeUndefined();

    await replica.kill();
    // Long enough for the store to see that the primary now stands alone.
    await setTimeout(2500);
    await expect(store.commit(durable(), {})).rejects.toMatchObject(unavailable);
    await replica.restart();
    await until(() => store.commit(durable(), {}).then(() => true));
  });
});
