import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { randomHex } from '../../src/core/random.js';
import type { Jobs } from '../../src/store/jobs.js';
import { type Commit, type IndexEntry, type IndexQuery, type Store, taskTtlMs } from '../../src/store/store.js';
import { until } from './redis.js';
import { checkAgainstModel } from './store-model.js';

export const hour = 3_600_000;
export const newKey = () => randomHex(24);

export function commitOf(key: string, changes: Partial<Commit> = {}): Commit {
  return { key, expected: '', version: randomHex(12), record: 'record', ttlMs: hour, ...changes };
}

export function recordingLogger() {
  const lines: { level: string; message: string; fields: Record<string, unknown> }[] = [];
  const at = (level: string) => (fields: Record<string, unknown>, message: string) =>
    void lines.push({ level, message, fields });
  const messages = (level: string) => lines.filter((line) => line.level === level).map(({ message }) => message);
  return { lines, messages, debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** What every store and every line of jobs must do. `open` gives an empty one. */
export function storeContract(open: () => Promise<{ store: Store; jobs: Jobs }>) {
  let store: Store;
  let jobs: Jobs;
  const key = newKey();
  const absent = { version: '', log: [], documents: [undefined] };
  const everything = { log: true, documents: ['note'] };

  const apply = async (changes: Partial<Commit>, of = key) => {
    const { version } = await store.read(of, {});
    expect(await store.commit(commitOf(of, { expected: version, ...changes }), {})).toBeUndefined();
  };
  const list = (query: Partial<IndexQuery> = {}) =>
    store.list({ indexes: ['runs'], keepMs: hour, containing: [], limit: 100, ...query });
  const take = (dueBy = Date.now(), limit = 100) => store.takeTasks(dueBy, dueBy + hour, limit);

  beforeEach(async () => void ({ store, jobs } = await open()));
  afterEach(async () => {
    jest.restoreAllMocks();
    await jobs.close();
    await store.close();
  });

  describe('blobs', () => {
    const bytes = randomBytes(700_000);
    const holds = async (name: string, expected: Buffer, of = key) =>
      (await store.readBlob(of, name))?.equals(expected);

    it('takes bytes before their session exists, keeps the first of a name, and shows them to no other', async () => {
      await Promise.all([store.writeBlob(key, 'a', bytes), store.writeBlob(key, 'a', bytes)]);
      expect(await store.read(key, everything)).toEqual(absent);
      await apply({ append: ['first'] });
      await store.writeBlob(key, 'a', Buffer.from('other'));
      await store.writeBlob(key, 'empty', Buffer.alloc(0));
      expect(await store.read(key, { log: true })).toMatchObject({ record: 'record', log: ['first'] });
      expect([await holds('a', bytes), await holds('empty', Buffer.alloc(0))]).toEqual([true, true]);
      expect([await store.readBlob(key, 'b'), await store.readBlob(newKey(), 'a')]).toEqual([undefined, undefined]);
    });

    it.each([undefined, 'remains'])('erases them with the session, leaving the record %s', async (record) => {
      await apply({});
      await store.writeBlob(key, 'a', bytes);
      await apply({ erase: { indexes: [] }, record });
      expect(await store.readBlob(key, 'a')).toBeUndefined();
    });

    it('lets them expire with the session', async () => {
      await store.writeBlob(key, 'a', bytes);
      await apply({ ttlMs: 30 });
      await until(async () => (await store.read(key, {})).version === '');
      await apply({});
      expect(await store.readBlob(key, 'a')).toBeUndefined();
    });

    it('never gives part of a blob whose session was erased while it was written', async () => {
      await apply({});
      const large = randomBytes(3_000_000);
      await Promise.all([store.writeBlob(key, 'a', large), apply({ erase: { indexes: [] }, record: undefined })]);
      await store.writeBlob(key, 'a', large);
      expect(await holds('a', large)).toBe(true);
    });
  });

  describe('sessions', () => {
    it('agrees with a plain model over random histories', () => checkAgainstModel(store));

    it('lets exactly one of many racing commits win, and shows it to the others', async () => {
      const commits = Array.from({ length: 20 }, (_, n) => commitOf(key, { append: [`${n}`], durable: n % 2 === 0 }));
      const results = await Promise.all(commits.map((commit) => store.commit(commit, { log: true })));
      const winner = commits[results.indexOf(undefined)]!;
      const seen = { version: winner.version, record: 'record', log: winner.append, documents: [] };
      expect(results.filter(Boolean)).toEqual(Array(19).fill(seen));
    });

    it('takes more entries and documents in one commit than Lua can unpack, and a text of megabytes', async () => {
      const append = Array.from({ length: 10_000 }, (_, n) => `entry ${n}`);
      const record = '订单😀'.repeat(200_000);
      await apply({ record, append, documents: append.map((entry) => [entry, entry]) });
      const snapshot = await store.read(key, { log: true, documents: append });
      expect(snapshot).toMatchObject({ log: append, documents: append });
      expect(snapshot.record === record).toBe(true);
    });

    it.each([{ ttlMs: NaN }, { dueAt: Infinity }, { index: [{ index: 'runs', member: key, score: NaN, keepMs: 1 }] }])(
      'writes nothing of a commit with %j',
      async (changes) => {
        await expect(store.commit(commitOf(key, changes), {})).rejects.toThrow('finite numbers');
        expect(await store.read(key, everything)).toEqual(absent);
      },
    );

    it('forgets an expired session with its task, and starts the next from nothing', async () => {
      await apply({ append: ['a', 'b'], logStart: 1, documents: [['note', 'old']], dueAt: 1, ttlMs: 20.5 });
      await setTimeout(40);
      expect(await store.read(key, everything)).toEqual(absent);
      expect(await store.readLog(key, 0, 10)).toEqual([]);
      expect(await take()).toEqual([]);
      await apply({ append: ['c'] });
      expect(await store.read(key, everything)).toMatchObject({ log: ['c'], documents: [undefined] });
    });

    it('renews the log and documents with every commit', async () => {
      await apply({ append: ['a'], documents: [['note', 'kept']], ttlMs: 1500 });
      await apply({});
      await setTimeout(1550);
      expect(await store.read(key, everything)).toMatchObject({ log: ['a'], documents: ['kept'] });
    });

    it('extends a document of a live session up to a size in bytes, under the same version', async () => {
      await store.extendDocument(key, 'note', 'early', 100);
      await apply({});
      const { version } = await store.read(key, {});
      for (const text of ['订', '单', '号', 'ab']) await store.extendDocument(key, 'note', text, 8);
      expect(await store.read(key, everything)).toMatchObject({ version, documents: ['订单ab'] });
      await apply({ erase: { indexes: [] }, record: undefined });
      expect(await store.read(key, everything)).toEqual(absent);
    });

    it('tells listeners of applied commits that ask for it, and of no others', async () => {
      const heard: string[] = [];
      store.onChange((changed) => heard.push(changed));
      await apply({}, newKey());
      await store.commit(commitOf(newKey(), { expected: 'stale', notify: true }), {});
      await apply({ notify: true });
      await until(() => heard.includes(key));
      expect(heard).toEqual([key]);
    });

    it('keeps the first claim until it expires', async () => {
      const name = randomHex(32);
      const results = await Promise.all(['', 'b', 'c'].map((value) => store.claim(name, value, hour)));
      expect(results).toEqual([undefined, '', '']);
      await store.claim(key, 'brief', 20);
      await setTimeout(40);
      expect(await store.claim(key, 'later', hour)).toBeUndefined();
    });

    it('adds to all counters or to none, and no further than a limit', async () => {
      const counters = [
        { name: 'cost', add: 0.25, ttlMs: hour },
        { name: 'rate', add: 1, ttlMs: hour, limit: 3 },
      ];
      const results = await Promise.all(Array.from({ length: 10 }, () => store.count(key, counters)));
      expect(results.filter(([, rate]) => rate.fullForMs === undefined)).toHaveLength(3);
      const [cost, rate] = await store.count(key, counters);
      expect([cost, rate.total]).toEqual([{ total: 0.75 }, 3]);
      expect(rate.fullForMs).toBeGreaterThan(hour / 2);
      expect(await store.count(randomHex(24), counters)).toEqual([{ total: 0 }, { total: 0 }]);
    });

    it('starts a counter again once the time since its first addition is up', async () => {
      const add = (amount: number, ttlMs: number) => store.count(key, [{ name: 'n', add: amount, ttlMs }]);
      await add(0, hour);
      await add(1e-9, 20);
      await setTimeout(40);
      expect(await add(1e-9, hour)).toEqual([{ total: 0 }]);
      await add(1e-9, 1);
      await setTimeout(10);
      expect(await add(0, hour)).toEqual([{ total: 2e-9 }]);
    });

    it('refuses callers once closed', async () => {
      await store.ping();
      await store.close();
      await expect(store.ping()).rejects.toMatchObject({ error: 'store_unavailable' });
    });
  });

  describe('indexes', () => {
    it('pages through long ties without losing or repeating a member', async () => {
      const now = Date.now();
      const entries = Array.from({ length: 12_000 }, (_, n) => ({
        index: 'runs',
        member: `${key}:${String(n).padStart(5, '0')}:${n % 1000 === 0 ? 'rare' : 'common'}`,
        score: now - (n < 6000 ? 10_000 - n : 0),
      })).reverse();
      for (let from = 0; from < entries.length; from += 2000) {
        await apply({ index: entries.slice(from, from + 2000).map((entry) => ({ ...entry, keepMs: hour })) });
      }
      const pages = async (query: Partial<IndexQuery>) => {
        const all: IndexEntry[] = [];
        for (let page; (page = await list({ ...query, after: all.at(-1) })).length > 0;) all.push(...page);
        return all;
      };
      const rare = entries.filter(({ member }) => member.endsWith('rare'));
      expect(await pages({ limit: 2500 })).toEqual(entries);
      expect(await pages({ limit: 5, containing: ['rare'] })).toEqual(rare);
      expect(await list({ key, containing: ['rare'] })).toEqual(rare);
      expect(await list({ containing: [':00007:'] })).toEqual([entries.at(-8)]);
    });

    it('erases all of a session from an index of many steps, and nothing of its neighbour', async () => {
      const neighbour = key.slice(0, 2) + randomHex(22);
      const members = (of: string) =>
        Array.from({ length: 3000 }, (_, n) => ({ index: 'runs', member: of + n, score: Date.now(), keepMs: hour }));
      await apply({ index: members(key) });
      await apply({ index: members(neighbour) }, neighbour);
      await apply({ erase: { indexes: ['runs'] }, record: undefined });
      expect(await list({ key })).toEqual([]);
      expect(await list({ limit: 9000 })).toHaveLength(3000);
    });

    it('adds members without a commit, once each, and keeps only the highest', async () => {
      const now = Date.now();
      const entries = Array.from({ length: 640 }, (_, n) => ({
        member: (n % 64).toString(16).padStart(2, '0') + randomHex(22),
        score: now - n,
      }));
      for (let time = 0; time < 2; time++) await store.addToIndex('runs', entries, { keepMs: hour, capacity: 128 });
      expect(await list({ limit: 1000 })).toMatchObject(entries.slice(0, 128));
    });

    it('searches in any case of ASCII letters, and takes no character as a pattern', async () => {
      const entries = ['Tool FAILED 100%', 'tool failed É', 'other'].map((text, n) => ({
        member: key + text,
        score: Date.now() - n * 1000,
      }));
      await store.addToIndex('runs', entries, { keepMs: hour, capacity: 640 });
      expect(await list({ search: 'tOOl f' })).toMatchObject(entries.slice(0, 2));
      expect(await list({ search: 'D É', containing: ['tool'] })).toMatchObject([entries[1]]);
      expect(await list({ search: '%' })).toMatchObject([entries[0]]);
    });

    it('does not list a member past its time', async () => {
      const now = Date.now();
      await apply({ index: [{ index: 'runs', member: key, score: now, keepMs: hour }] });
      expect(await list()).toHaveLength(1);
      jest.spyOn(Date, 'now').mockReturnValue(now + hour + 1);
      expect(await list()).toEqual([]);
    });
  });

  describe('tasks', () => {
    const task = { id: `${key}-hook`, payload: 'first' };

    it('gives each task to one of several takers', async () => {
      const keys = Array.from({ length: 50 }, newKey);
      for (const each of keys) await apply({ dueAt: 1 }, each);
      const taken = await Promise.all([take(), take(), take()]);
      expect(taken.flatMap((tasks) => tasks.map(({ id }) => id)).sort()).toEqual(keys.sort());
    });

    it('gives the longest overdue first, whatever their shard', async () => {
      const keys = Array.from({ length: 40 }, newKey);
      for (const [position, each] of keys.entries()) await apply({ dueAt: position + 1 }, each);
      expect(await take(Date.now(), 5)).toEqual(keys.slice(0, 5).map((id) => ({ id })));
    });

    it('keeps a task past its session, through retries, until it is finished', async () => {
      await apply({ tasks: [task], record: undefined, erase: { indexes: [] } });
      const now = Date.now();
      expect(await take(now)).toEqual([task]);
      expect(await take(now + hour - 1)).toEqual([]);
      expect(await take(now + hour)).toEqual([task]);
      await store.postponeTask({ ...task, payload: 'second' }, now + 5);
      expect(await take(now + 5)).toEqual([{ ...task, payload: 'second' }]);
      await store.finishTask(task.id);
      await store.postponeTask(task, now);
      expect(await take(now + 9 * hour)).toEqual([]);
    });

    it("leaves a session's own task to commits", async () => {
      await apply({ dueAt: 1 });
      await store.finishTask(key);
      await store.postponeTask({ id: key, payload: 'x' }, Date.now() + hour);
      expect(await take()).toEqual([{ id: key }]);
    });

    it('drops a task at the end of its lifetime, however often it was postponed', async () => {
      await apply({ tasks: [task] });
      const end = Date.now() + taskTtlMs;
      const clock = jest.spyOn(Date, 'now').mockReturnValue(end - hour);
      expect(await take()).toEqual([task]);
      await store.postponeTask(task, end - hour);
      clock.mockReturnValue(end + 1);
      expect(await take()).toEqual([]);
    });
  });

  describe('jobs', () => {
    function startHolding(concurrency: number) {
      const started: string[] = [];
      const finish = new Map<string, () => void>();
      jobs.start(concurrency, (id) => new Promise((resolve) => void (started.push(id), finish.set(id, resolve))));
      return { started, finish: (id: string) => finish.get(id)!() };
    }

    it('runs jobs in order, within the concurrency, ignoring an id that waits or runs', async () => {
      for (const id of ['1', 'wait', 'a-b', '1']) await jobs.add(id);
      expect(await jobs.waiting()).toBe(3);
      const { started, finish } = startHolding(2);
      await until(() => started.length === 2);
      await jobs.add('1');
      await setTimeout(100);
      expect(await jobs.waiting()).toBe(1);
      finish('1');
      await until(() => started.length === 3);
      expect(started).toEqual(['1', 'wait', 'a-b']);
      expect(await jobs.waiting()).toBe(0);
    });

    it('takes an id again once its job is over, also after a failure', async () => {
      let runs = 0;
      jobs.start(1, async () => {
        if (++runs === 1) throw new Error('broken');
      });
      await until(async () => (await jobs.add('again'), runs >= 3));
      expect(runs).toBeGreaterThanOrEqual(3);
    });

    it('stops without waiting for a job in progress, and leaves later ones in line', async () => {
      const { started } = startHolding(2);
      await jobs.add('first');
      await until(() => started.length === 1);
      await setTimeout(100);
      await jobs.stop();
      await jobs.add('second');
      await setTimeout(200);
      await until(async () => (await jobs.waiting()) === 1);
      expect(started).toEqual(['first']);
    });
  });
}
