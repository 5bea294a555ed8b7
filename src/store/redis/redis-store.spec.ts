import { inspect } from 'node:util';
import { closedAfterEach, unavailable } from '../../../test/support/opened-stores.js';
import { hasRedis, startRedis, type TestRedis, until } from '../../../test/support/redis.js';
import { commitOf, hour, newKey, storeContract } from '../../../test/support/store-contract.js';

(hasRedis ? describe : describe.skip)('the Redis store', () => {
  const { keep, open } = closedAfterEach();
  const key = newKey();
  let redis: TestRedis;

  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.close());

  describe('on a single server', () => storeContract(() => open(redis.url)));

  it("gives every key an expiry, BullMQ's too, and trims indexes", async () => {
    const { store, jobs } = await open(redis.url, { prefix: 'expiring' });
    const member = (age: number) => ({ index: 'runs', member: key + age, score: Date.now() - age, keepMs: hour });
    const tasks = [{ id: `${key}-hook`, payload: 'x' }];
    await store.commit(commitOf(key, { append: ['a'], dueAt: 1, tasks, index: [member(0), member(2 * hour)] }), {});
    await store.claim(key, 'x', hour);
    await store.addToIndex('lines', [member(0)], { keepMs: hour, capacity: 64 });
    await store.extendDocument('0'.repeat(24), 'note', 'of no session', 100);
    await jobs.add('done');
    await new Promise((resolve) => jobs.start(1, async (id) => resolve(id)));
    await until(async () => (await redis.call('EXISTS', 'expiring:{jobs}:runs:job-done')) === 0);

    const names: string[] = await redis.call('KEYS', 'expiring:*');
    expect(names.length).toBeGreaterThan(6);
    for (const name of names) expect([name, await redis.call('PTTL', name)]).not.toEqual([name, -1]);
    expect(
      await redis.call(
        'ZCARD',
        names.find((name) => name.endsWith(':i:runs'))!,
      ),
    ).toBe(1);
  });

  it('keeps the last fifth of its memory from blobs, and lets one without a session expire', async () => {
    const server = await keep(startRedis({ args: ['--maxmemory', '10mb'] }));
    const { store } = await open(server.url);
    await store.writeBlob(key, 'first', Buffer.alloc(3_000_000));
    const [name] = await server.call('KEYS', `*:s:${key}`);
    expect(await server.call('PTTL', name)).toBeGreaterThan(0);
    await expect(store.writeBlob(key, 'second', Buffer.alloc(5_000_000))).rejects.toMatchObject({
      error: 'media_busy',
    });
    expect(await store.commit(commitOf(key), {})).toBeUndefined();
  });

  it('looks for due tasks with one call when there are none', async () => {
    const server = await keep(startRedis());
    const { store } = await open(server.url);
    await store.takeTasks(1, 2, 10);
    await server.call('CONFIG', 'RESETSTAT');
    await store.takeTasks(1, 2, 10);
    expect((await server.call('INFO', 'commandstats')).match(/cmdstat_eval\w*:calls=\d+/g)).toEqual([
      'cmdstat_evalsha:calls=1',
    ]);
  });

  it('applies nothing of a commit when memory is full, leaks none of it, and still erases', async () => {
    const server = await keep(startRedis());
    const { store, logger } = await open(server.url);
    const first = commitOf(key, { append: ['a'], dueAt: 1 });
    await store.commit(first, {});
    await server.call('CONFIG', 'SET', 'maxmemory', 1);

    for (const refused of [commitOf(key, { expected: first.version }), commitOf(newKey())]) {
      const error = await store.commit({ ...refused, append: ['private words'] }, {}).catch((error) => error);
      expect(error).toMatchObject({ ...unavailable, cause: { message: expect.stringContaining('OOM') } });
      expect(inspect([error, logger.lines], { depth: null })).not.toContain('private words');
    }
    expect(await store.read(key, { log: true })).toMatchObject({ version: first.version, log: ['a'] });
    expect(await server.call('DBSIZE')).toBe(3);
    expect(logger.messages('error')).toHaveLength(1);

    await store.commit(commitOf(key, { expected: first.version, record: undefined, erase: { indexes: [] } }), {});
    expect(await server.call('DBSIZE')).toBe(0);
  });

  it('does not mistake a stall of its own process for an outage', async () => {
    const { store } = await open(redis.url);
    const committing = store.commit(commitOf(key), {});
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    expect(await committing).toBeUndefined();
  });

  it('warns once of settings that break the promises, without needing CONFIG', async () => {
    const args = ['--maxmemory-policy', 'allkeys-lru', '--rename-command', 'CONFIG', ''];
    const risky = await keep(startRedis({ args }));
    const { store, logger } = await open(risky.url);
    const safe = await open((await keep(startRedis({ persistent: true }))).url);
    await until(() => logger.messages('warn').length > 0);
    await risky.restart();
    await until(() => store.ping().then(() => true));
    expect(logger.messages('warn')).toEqual([
      expect.stringMatching(/appendonly/),
      expect.stringMatching(/allkeys-lru/),
    ]);
    expect(safe.logger.lines).toEqual([]);
  });

  it('commits for a user who may not publish', async () => {
    const server = await keep(startRedis());
    await server.call('ACL', 'SETUSER', 'app', 'on', '>secret', '~*', 'resetchannels', '+@all');
    const { store, logger } = await open(server.url.replace('//', '//app:secret@'));
    expect(await store.commit(commitOf(key, { notify: true }), {})).toBeUndefined();
    expect(logger.messages('warn')).toContainEqual(expect.stringContaining('Cannot hear changes'));
  });

  it('stops start-up for settings that waiting cannot mend, and prints no secret', async () => {
    const server = await keep(startRedis({ password: 'right/secret' }));
    const host = `127.0.0.1:${server.port}`;
    for (const [url, settings, problem] of [
      [`redis://:wrong-secret@${host}`, {}, 'refused the credentials'],
      [`redis://${host}`, {}, 'refused the credentials'],
      [`${server.url}/99`, {}, 'has no database 99'],
      [server.url, { prefix: 'a{}' }, 'REDIS_PREFIX'],
      [server.url, { tlsCaFile: 'ca.pem' }, 'does not use TLS'],
      [`rediss://${host}`, { tlsCaFile: 'missing.pem' }, 'Cannot read REDIS_CA_FILE'],
    ] as const) {
      const error = await open(url, settings).catch((error) => error);
      expect(error).toMatchObject({ name: 'ConfigurationError', message: expect.stringContaining(problem) });
      expect(inspect(error, { depth: null })).not.toContain('secret');
    }
    await (await open(`${server.url}/3`)).store.commit(commitOf(key), {});
    expect(await server.call('INFO', 'keyspace')).toContain('db3:keys=1');
  });
});
