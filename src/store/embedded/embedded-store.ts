import { invalidTimes } from '../commit-times.js';
import { listPage, type Position } from '../listing.js';
import type { Commit, Counter, IndexEntry, IndexQuery, Selection, Snapshot, Store, Tally, Task } from '../store.js';
import { type IndexBounds, taskTtlMs } from '../store.js';
import { Blobs } from './blobs.js';
import { Counters } from './counters.js';
import { type Database, text } from './database.js';
import { addMembers, scanOf, writeIndexes } from './indexes.js';
import { expiringTables } from './schema.js';
import { extendDocument, findSession, readEntries, readSnapshot, writeSession } from './sessions.js';

const purgeEveryMs = 60_000;
const rowsPerPurge = 100;

/** Every query leaves out expired rows, so purging them is only a matter of disk space. */
export class EmbeddedStore implements Store {
  readonly exclusive = true;
  private readonly listeners: ((key: string) => void)[] = [];
  // The database logs a failure, and the next round tries again.
  private readonly purging = setInterval(() => void this.purge().catch(() => undefined), purgeEveryMs).unref();

  /** Whether the write-ahead log may hold erased text. A process that was killed can have left some. */
  private logHoldsErased = true;

  private readonly counters: Counters;
  private readonly blobs: Blobs;

  constructor(private readonly database: Database) {
    this.counters = new Counters(database);
    this.blobs = new Blobs(database);
  }

  read(key: string, selection: Selection): Promise<Snapshot> {
    const { database } = this;
    return database.read(() => readSnapshot(database, findSession(database, key, Date.now()), selection));
  }

  async commit(commit: Commit, onConflict: Selection): Promise<Snapshot | undefined> {
    const invalid = invalidTimes(commit);
    if (invalid) throw invalid;
    const conflict = await this.database.write(() => this.apply(commit, onConflict));
    if (commit.notify && !conflict) {
      for (const listener of this.listeners) queueMicrotask(() => listener(commit.key));
    }
    // Should this fail, the next purge does it.
    if (commit.erase) await this.blobs.sweep().catch(() => undefined);
    if (commit.erase && commit.expected && !conflict) await this.dropErased();
    if (commit.durable) await this.database.sync();
    return conflict;
  }

  readLog(key: string, from: number, to: number): Promise<string[]> {
    return this.database.read(() => {
      const session = findSession(this.database, key, Date.now());
      return session ? readEntries(this.database, session, from, to) : [];
    });
  }

  writeBlob(key: string, name: string, bytes: Buffer): Promise<void> {
    return this.blobs.write(key, name, bytes);
  }

  readBlob(key: string, name: string): Promise<Buffer | undefined> {
    return this.blobs.read(key, name);
  }

  extendDocument(key: string, name: string, more: string, maxBytes: number): Promise<void> {
    return this.database.write(() => extendDocument(this.database, key, name, more, maxBytes));
  }

  addToIndex(index: string, entries: readonly Position[], bounds: IndexBounds): Promise<void> {
    return this.database.write(() => addMembers(this.database, index, entries, bounds));
  }

  list(query: IndexQuery): Promise<IndexEntry[]> {
    const scans = [...new Set(query.indexes)].map((index) => scanOf(this.database, index, query));
    return listPage(scans, query);
  }

  claim(name: string, value: string, ttlMs: number): Promise<string | undefined> {
    const { database } = this;
    return database.write(() => {
      const now = Date.now();
      const sql = 'SELECT CAST(value AS BLOB) FROM claims WHERE name = ? AND expires_at > ?';
      const earlier = database.row(sql, [name, now]) as [Buffer] | undefined;
      if (!earlier) database.run('REPLACE INTO claims VALUES (?, ?, ?)', [name, now + ttlMs, value]);
      return earlier && text(earlier[0]);
    });
  }

  count(group: string, counters: readonly Counter[]): Promise<Tally[]> {
    return this.database.read(() => this.counters.count(group, counters));
  }

  takeTasks(dueBy: number, retryAt: number, limit: number): Promise<Task[]> {
    const { database } = this;
    return database.write(() => {
      const due = database.rows(
        `SELECT key, NULL, due_at FROM sessions WHERE due_at <= ?1 AND expires_at > ?2
         UNION ALL SELECT id, CAST(payload AS BLOB), due_at FROM tasks WHERE due_at <= ?1 AND expires_at > ?2
         ORDER BY due_at LIMIT ?3`,
        [dueBy, Date.now(), Math.max(limit, 0)],
      ) as [string, Buffer | null][];
      return due.map(([id, payload]) => {
        const sql = payload
          ? 'UPDATE tasks SET due_at = ? WHERE id = ?'
          : 'UPDATE sessions SET due_at = ? WHERE key = ?';
        database.run(sql, [retryAt, id]);
        return payload ? { id, payload: text(payload) } : { id };
      });
    });
  }

  async postponeTask({ id, payload }: Required<Task>, dueAt: number): Promise<void> {
    const sql = 'UPDATE tasks SET due_at = ?, payload = ? WHERE id = ?';
    await this.database.write(() => this.database.run(sql, [dueAt, payload, id]));
  }

  async finishTask(id: string): Promise<void> {
    await this.database.write(() => this.database.run('DELETE FROM tasks WHERE id = ?', [id]));
  }

  onChange(listener: (key: string) => void): void {
    this.listeners.push(listener);
  }

  async ping(): Promise<void> {
    await this.database.read(() => this.database.row('SELECT 1 FROM sessions LIMIT 1', []));
  }

  close(): Promise<void> {
    clearInterval(this.purging);
    this.counters.close();
    this.database.close();
    return Promise.resolve();
  }

  /** Deletes what has expired, a batch per tick. */
  async purge(): Promise<void> {
    for (const table of expiringTables) {
      const sql = `DELETE FROM ${table} WHERE rowid IN (SELECT rowid FROM ${table} WHERE expires_at <= ? LIMIT ?)`;
      let deleted: number;
      do deleted = await this.database.write(() => this.database.run(sql, [Date.now(), rowsPerPurge]).changes);
      while (deleted >= rowsPerPurge);
    }
    await this.blobs.sweep();
    if (this.logHoldsErased) await this.dropErased();
  }

  /** Should this fail, the next purge does it. */
  private async dropErased(): Promise<void> {
    this.logHoldsErased = !(await this.database.emptyLog().catch(() => false));
  }

  private apply(commit: Commit, onConflict: Selection): Snapshot | undefined {
    const { database } = this;
    const now = Date.now();
    const session = findSession(database, commit.key, now);
    if ((session?.version ?? '') !== commit.expected) return readSnapshot(database, session, onConflict);
    writeSession(database, session, commit, now);
    writeIndexes(database, commit);
    for (const { id, payload = '' } of commit.tasks ?? []) {
      database.run('REPLACE INTO tasks VALUES (?, ?, ?, ?)', [id, now, now + taskTtlMs, payload]);
    }
    return undefined;
  }
}
