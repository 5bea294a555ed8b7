import { setTimeout } from 'node:timers/promises';
import { closedAfterEach, unavailable } from '../support/opened-stores.js';
import { freePort, hasRedis, startRedis, until } from '../support/redis.js';
import { commitOf, hour, newKey } from '../support/store-contract.js';

(hasRedis ? describe : describe.skip)('the Redis store in an outage', () => {
  const { keep, open } = closedAfterEach();
  type Opened = Awaited<ReturnType<typeof open>>;
  const key = newKey();

  async function expectAllRefused({ store, jobs }: Opened) {
    const calls = [
      store.ping(),
      store.read(key, {}),
      store.commit(commitOf(key), {}),
      store.commit(commitOf(key, { durable: true }), {}),
      store.readLog(key, 0, 1),
      store.list({ indexes: ['runs'], keepMs: hour, containing: [], limit: 1 }),
      store.claim(key, 'x', hour),
      store.takeTasks(1, 2, 1),
      store.postponeTask({ id: `${key}-hook`, payload: 'x' }, 1),
      store.finishTask(`${key}-hook`),
      jobs.add('refused'),
      jobs.waiting(),
    ];
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => ({ reason: unavailable })));
  }

  async function expectService({ store, jobs }: Opened, done: string[]) {
    await until(() =>
      store.commit(commitOf(newKey(), { durable: true }), {}).then(() => store.ping().then(() => true)),
    );
    const id = newKey();
    await until(() => jobs.add(id).then(() => done.includes(id)));
  }

  function work({ jobs }: Opened) {
    const done: string[] = [];
    jobs.start(1, async (id) => void done.push(id));
    return done;
  }

  it('starts without Redis, serves once it comes, replays nothing, and logs two lines', async () => {
    const redis = await keep(startRedis({ persistent: true }));
    await redis.stop();
    const opened = await open(redis.url);
    const { store, logger } = opened;
    const done = work(opened);
    await expectAllRefused(opened);

    await redis.restart();
    await expectService(opened, done);
    expect(await store.read(key, {})).toMatchObject({ version: '' });
    expect(done).not.toContain('refused');
    await until(() => store.ping().then(() => logger.messages('info').length > 0));
    expect(logger.lines).toMatchObject([
      { level: 'error', fields: { cause: expect.stringContaining('ECONNREFUSED') } },
      { level: 'info', message: `Redis at 127.0.0.1:${redis.port} is available again.` },
    ]);
  });

  it('refuses callers while Redis is frozen, and returns when it thaws', async () => {
    const redis = await keep(startRedis());
    const opened = await open(redis.url);
    const done = work(opened);
    await expectService(opened, done);
    process.kill(redis.pid, 'SIGSTOP');
    await expectAllRefused(opened);
    await setTimeout(3000);
    await expectAllRefused(opened);
    process.kill(redis.pid, 'SIGCONT');
    await expectService(opened, done);
    expect(opened.logger.messages('error')).toHaveLength(1);
  });

  it('does not send again a commit that was in flight when Redis died', async () => {
    const redis = await keep(startRedis({ persistent: true }));
    const opened = await open(redis.url);
    const kept = commitOf(newKey());
    await opened.store.commit(kept, {});
    process.kill(redis.pid, 'SIGSTOP');
    const lost = opened.store.commit(commitOf(key), {}).catch((error) => error);
    await setTimeout(50);
    await redis.kill();
    await redis.restart();
    expect(await lost).toMatchObject(unavailable);
    await expectService(opened, work(opened));
    expect(await opened.store.read(key, {})).toMatchObject({ version: '' });
    expect(await opened.store.read(kept.key, {})).toMatchObject({ version: kept.version });
  });

  it('refuses callers while Redis loads its data', async () => {
    const args = ['--enable-debug-command', 'local', '--key-load-delay', '2000'];
    const redis = await keep(startRedis({ args: [...args, '--loading-process-events-interval-bytes', '1024'] }));
    await redis.call('DEBUG', 'POPULATE', 2000, 'filler', 2000);
    const opened = await open(redis.url);
    const reloading = redis.call('DEBUG', 'RELOAD');
    await until(async () => (await redis.call('INFO', 'persistence')).includes('\nloading:1'));
    await expectAllRefused(opened);
    await reloading;
    await expectService(opened, work(opened));
  });

  it('is not ready on a demoted primary, and does not hammer it', async () => {
    const redis = await keep(startRedis());
    const opened = await open(redis.url);
    const done = work(opened);
    await expectService(opened, done);
    await redis.call('REPLICAOF', '127.0.0.1', await freePort());
    await expect(opened.store.commit(commitOf(key), {})).rejects.toMatchObject(unavailable);
    await redis.call('CONFIG', 'RESETSTAT');
    await setTimeout(3000);
    await expect(opened.store.ping()).rejects.toMatchObject({
      cause: { message: expect.stringContaining('READONLY') },
    });
    expect(Number(/total_commands_processed:(\d+)/.exec(await redis.call('INFO', 'stats'))![1])).toBeLessThan(500);
    await redis.call('REPLICAOF', 'NO', 'ONE');
    await expectService(opened, done);
  });

  it.each(['SIGKILL', 'SIGSTOP'])('closes with a job in progress after Redis got %s', async (signal) => {
    const redis = await keep(startRedis());
    const { store, jobs } = await open(redis.url);
    await jobs.add('endless');
    await new Promise((resolve) => jobs.start(2, (id) => new Promise(() => resolve(id))));
    process.kill(redis.pid, signal);
    await expect(store.ping()).rejects.toMatchObject(unavailable);
    await expect(jobs.close().then(() => store.close())).resolves.toBeUndefined();
  });

  it("hands a vanished worker's job to another replica", async () => {
    const redis = await keep(startRedis());
    const [first, second] = [await open(redis.url, { prefix: 'shared' }), await open(redis.url, { prefix: 'shared' })];
    await first.jobs.add('orphan');
    await new Promise((resolve) => first.jobs.start(1, (id) => new Promise(() => resolve(id))));
    // This drops the connections and tells Redis nothing, as a kill does.
    await first.jobs.close();
    const done = work(second);
    await until(() => done.length > 0);
    expect(done).toEqual(['orphan']);
  });
});
