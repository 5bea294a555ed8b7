import fc from 'fast-check';
import { randomHex } from '../../src/core/random.js';
import type { Commit, IndexEntry, IndexQuery, Selection, Snapshot, Store, Task } from '../../src/store/store.js';

const hour = 3_600_000;

/** The store's rules in their plainest form, without expiry. */
class Model {
  sessions = new Map<
    string,
    { version: string; record: string; log: string[]; start: number; texts: Map<string, string> }
  >();
  members: IndexEntry[] = [];
  tasks = new Map<string, { dueAt: number; payload?: string }>();

  read(key: string, { log, documents = [] }: Selection): Snapshot {
    const session = this.sessions.get(key);
    return {
      version: session?.version ?? '',
      record: session?.record,
      log: (log && session?.log.slice(session.start)) || [],
      firstEntry: log && session?.start ? session.log[0] : undefined,
      documents: documents.map((name) => session?.texts.get(name)),
    };
  }

  commit(commit: Commit, onConflict: Selection): Snapshot | undefined {
    const { key, version, record, erase } = commit;
    if (this.read(key, {}).version !== commit.expected) return this.read(key, onConflict);
    if (erase) this.sessions.delete(key);
    this.tasks.delete(key);
    if (record !== undefined) {
      const { log = [], start = 0, texts = new Map() } = this.sessions.get(key) ?? {};
      log.push(...(commit.append ?? []));
      for (const [name, text] of commit.documents ?? []) texts.set(name, text ?? undefined);
      this.sessions.set(key, { version, record, log, start: commit.logStart ?? start, texts });
      if (commit.dueAt !== undefined) this.tasks.set(key, { dueAt: commit.dueAt });
    }
    for (const { id, payload } of commit.tasks ?? []) this.tasks.set(id, { dueAt: Date.now(), payload });
    this.remove(({ index, member }) => !!erase?.indexes.includes(index) && member.startsWith(key));
    for (const gone of commit.unindex ?? [])
      this.remove((old) => old.index === gone.index && old.member === gone.member);
    for (const { index, member, score } of commit.index ?? []) {
      this.remove((old) => old.index === index && old.member === member);
      this.members.push({ index, member, score });
    }
  }

  list({ indexes, containing, key = '', after, limit }: IndexQuery): IndexEntry[] {
    const order = (a: Omit<IndexEntry, 'index'>, b: Omit<IndexEntry, 'index'>) =>
      b.score - a.score || Buffer.from(b.member).compare(Buffer.from(a.member));
    return this.members
      .filter(({ index, member }) => indexes.includes(index) && member.startsWith(key))
      .filter((entry) => containing.every((text) => entry.member.includes(text)) && (!after || order(after, entry) < 0))
      .sort(order)
      .slice(0, limit);
  }

  take(dueBy: number, retryAt: number): Task[] {
    const due = [...this.tasks].filter(([, { dueAt }]) => dueAt <= dueBy);
    for (const [, task] of due) task.dueAt = retryAt;
    return due.map(([id, { payload }]) => ({ id, payload }));
  }

  private remove(matches: (entry: IndexEntry) => boolean) {
    this.members = this.members.filter((entry) => !matches(entry));
  }
}

// Characters that mean something to Redis, Lua patterns or SQL, and two that UTF-8 and UTF-16 order differently.
const text = fc.string({ unit: fc.constantFrom(...'aB,%*_\'"\\\0\r\n{}é\uffee😀'), maxLength: 3 });
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const few = <T>(arbitrary: fc.Arbitrary<T>) => fc.array(arbitrary, { maxLength: 3 });
const small = fc.nat(3);
const name = fc.constantFrom('v', 'r', 'note', '');
const index = fc.constantFrom('runs', 'approvals');
const tail = fc.oneof(fc.constantFrom('', 'a'), text);

const step = fc.record({
  session: small,
  stale: fc.nat(5).map((n) => n === 0),
  erase: fc.oneof(
    { weight: 6, arbitrary: fc.constant(undefined) },
    fc.record({ indexes: few(index), gone: fc.boolean() }),
  ),
  changes: fc.record({
    record: text,
    append: maybe(few(text)),
    logStart: maybe(small),
    documents: maybe(few(fc.tuple(name, fc.option(text)))),
    durable: fc.nat(9).map((n) => n === 0),
  }),
  dueIn: maybe(small),
  tasks: few(fc.tuple(small, text)),
  added: few(fc.tuple(index, tail, small)),
  removed: few(fc.tuple(index, tail)),
  selection: fc.record({ log: fc.boolean(), documents: few(name) }),
  range: fc.tuple(small, fc.nat(8)),
  query: fc.record({
    indexes: few(index),
    containing: fc.array(
      text.map((needle) => [...needle][0] ?? ''),
      { maxLength: 2 },
    ),
    session: fc.oneof(fc.constant(undefined), small),
    after: maybe(fc.tuple(small, tail, small)),
    limit: fc.nat(8),
  }),
  takeBy: maybe(small),
  finish: maybe(small),
});

export async function checkAgainstModel(store: Store) {
  const property = fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 20, size: 'max' }), async (steps) => {
    const model = new Model();
    const run = randomHex(22);
    // The first and the third share a shard.
    const keys = ['01', '7e', '41', 'c3'].map((start) => start + run);
    const now = Date.now();
    const indexOf = (name: string) => `${run}:${name}`;
    // The same member and score in two indexes would have no order between them.
    const memberOf = (key: string, name: string, tail: string) => key + tail + (name === 'runs' ? '' : '!');

    for (const { session, stale, erase, changes, dueIn, selection, query, ...rest } of steps) {
      const key = keys[session]!;
      const commit: Commit = {
        ...changes,
        key,
        expected: stale ? 'stale' : model.read(key, {}).version,
        version: randomHex(12),
        erase: erase && { indexes: erase.indexes.map(indexOf) },
        record: erase?.gone ? undefined : changes.record,
        ttlMs: hour,
        dueAt: dueIn === undefined ? undefined : now + (dueIn + 1) * hour,
        tasks: rest.tasks.map(([id, payload]) => ({ id: `${key}-${id}`, payload })),
        unindex: rest.removed.map(([name, tail]) => ({ index: indexOf(name), member: memberOf(key, name, tail) })),
        index: rest.added.map(([name, tail, age]) => ({
          index: indexOf(name),
          member: memberOf(key, name, tail),
          score: now - age,
          keepMs: hour,
        })),
      };
      expect(await store.commit(commit, selection)).toEqual(model.commit(commit, selection));
      expect(await store.read(key, selection)).toEqual(model.read(key, selection));
      expect(await store.readLog(key, ...rest.range)).toEqual(model.sessions.get(key)?.log.slice(...rest.range) ?? []);

      const listing: IndexQuery = {
        ...query,
        indexes: query.indexes.map(indexOf),
        keepMs: hour,
        key: query.session === undefined ? undefined : keys[query.session],
        after: query.after && { member: keys[query.after[0]] + query.after[1], score: now - query.after[2] },
      };
      expect(await store.list(listing)).toEqual(model.list(listing));

      if (rest.finish !== undefined) {
        model.tasks.delete(`${key}-${rest.finish}`);
        await store.finishTask(`${key}-${rest.finish}`);
      }
      if (rest.takeBy !== undefined) {
        const dueBy = now + (rest.takeBy + 1) * hour;
        const ours = (tasks: Task[]) =>
          tasks.filter(({ id }) => id.includes(run)).sort((a, b) => (a.id < b.id ? -1 : 1));
        expect(ours(await store.takeTasks(dueBy, dueBy + hour, 10_000))).toEqual(ours(model.take(dueBy, dueBy + hour)));
      }
    }

    // Later histories would only wade through these.
    for (const id of model.tasks.keys()) await store.finishTask(id);
    for (const [key, { version }] of model.sessions) {
      await store.commit({ key, expected: version, version: 'last', erase: { indexes: [] }, ttlMs: hour }, {});
    }
  });
  await fc.assert(property, { seed: 20_240_607, numRuns: 40 });
}
