import { invalidTimes } from '../commit-times.js';
import { listPage, type Position } from '../listing.js';
import type { Commit, Counter, IndexEntry, IndexQuery, Selection, Snapshot, Store, Tally, Task } from '../store.js';
import type { IndexBounds } from '../store.js';
import { Blobs } from './blobs.js';
import type { Client } from './clients.js';
import type { Connection } from './connection.js';
import { counterArgument, countScript, toTallies } from './counters.js';
import { addMembers, scansOf, withErasedMembers } from './indexes.js';
import type { Keys } from './keys.js';
import type { Replication } from './replication.js';
import { script } from './script.js';
import {
  addSelection,
  commitArguments,
  commitScript,
  extendScript,
  readScript,
  type SnapshotReply,
  toSnapshot,
} from './sessions.js';
import { Tasks } from './tasks.js';

const rangeScript = script(`return redis.call('LRANGE', KEYS[1], ARGV[1], ARGV[2])`);

const claimScript = script(`
local earlier = redis.call('GET', KEYS[1])
if not earlier then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return earlier
`);

// A demoted primary answers PING, but refuses a write, even one that changes nothing.
const probeScript = script(`return redis.call('UNLINK', KEYS[1])`);

const toConflict = (reply: SnapshotReply | null): Snapshot | undefined => (reply ? toSnapshot(reply) : undefined);

export class RedisStore implements Store {
  readonly exclusive = false;
  private readonly tasks: Tasks;
  private readonly blobs: Blobs;

  constructor(
    private readonly keys: Keys,
    private readonly connection: Connection,
    private readonly replication: Replication,
    private readonly subscriber: Client,
  ) {
    this.tasks = new Tasks(connection, keys);
    this.blobs = new Blobs(connection, keys);
  }

  read(key: string, selection: Selection): Promise<Snapshot> {
    const names = [this.keys.session(key), this.keys.log(key)];
    return this.connection.run<SnapshotReply>(readScript, names, addSelection([], selection)).then(toSnapshot);
  }

  commit(commit: Commit, onConflict: Selection): Promise<Snapshot | undefined> {
    const invalid = invalidTimes(commit);
    if (invalid) return Promise.reject(invalid);
    if (!commit.erase?.indexes.length) return this.apply(commit, onConflict);
    return withErasedMembers(this.connection, this.keys, commit).then((whole) => this.apply(whole, onConflict));
  }

  private apply(commit: Commit, onConflict: Selection): Promise<Snapshot | undefined> {
    const [names, values] = commitArguments(this.keys, commit, onConflict);
    const runner = commit.durable ? this.replication : this.connection;
    return runner.run<SnapshotReply | null>(commitScript, names, values).then(toConflict);
  }

  async readLog(key: string, from: number, to: number): Promise<string[]> {
    const [first, last] = [Math.max(from, 0), Math.min(to, Number.MAX_SAFE_INTEGER) - 1];
    return last < first ? [] : this.connection.run(rangeScript, [this.keys.log(key)], [first, last]);
  }

  writeBlob(key: string, name: string, bytes: Buffer): Promise<void> {
    return this.blobs.write(key, name, bytes);
  }

  readBlob(key: string, name: string): Promise<Buffer | undefined> {
    return this.blobs.read(key, name);
  }

  async extendDocument(key: string, name: string, text: string, maxBytes: number): Promise<void> {
    await this.connection.run(extendScript, [this.keys.session(key)], [`d:${name}`, text, maxBytes]);
  }

  addToIndex(index: string, entries: readonly Position[], bounds: IndexBounds): Promise<void> {
    return addMembers(this.connection, this.keys, index, entries, bounds);
  }

  list(query: IndexQuery): Promise<IndexEntry[]> {
    return listPage(scansOf(this.connection, this.keys, query), query);
  }

  async claim(name: string, value: string, ttlMs: number): Promise<string | undefined> {
    const values = [value, Math.max(Math.ceil(ttlMs), 1)];
    return (await this.connection.run<string | null>(claimScript, [this.keys.claim(name)], values)) ?? undefined;
  }

  count(group: string, counters: readonly Counter[]): Promise<Tally[]> {
    const names = counters.map(({ name }) => this.keys.counter(group, name));
    return this.connection.run<string>(countScript, names, counters.map(counterArgument)).then(toTallies);
  }

  takeTasks(dueBy: number, retryAt: number, limit: number): Promise<Task[]> {
    return this.tasks.take(dueBy, retryAt, limit);
  }

  postponeTask(task: Required<Task>, dueAt: number): Promise<void> {
    return this.tasks.postpone(task, dueAt);
  }

  finishTask(id: string): Promise<void> {
    return this.tasks.finish(id);
  }

  onChange(listener: (key: string) => void): void {
    this.subscriber.on('message', (_channel: string, key: string) => listener(key));
  }

  async ping(): Promise<void> {
    const { keys } = this;
    await Promise.all(keys.groups.map(([shard = 0]) => this.connection.run(probeScript, [keys.probe(shard)], [])));
  }

  close(): Promise<void> {
    this.connection.close();
    this.replication.close();
    this.subscriber.disconnect();
    return Promise.resolve();
  }
}
