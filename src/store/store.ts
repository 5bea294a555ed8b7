/** A session's key is 24 hex digits. Its first two pick the shard, and run and task ids start with the key. */
export const sessionKeyLength = 24;
export const shardCount = 64;

export function shardOf(id: string): number {
  return parseInt(id.slice(0, 2), 16) % shardCount;
}

/** What to read of a session beside its record. */
export interface Selection {
  readonly log?: boolean;
  readonly documents?: readonly string[];
}

/** One consistent reading of a session. An absent or expired session has the version `''` and no record. */
export interface Snapshot {
  readonly version: string;
  readonly record?: string;
  /** When selected: the log from the last committed `logStart` on. */
  readonly log: readonly string[];
  /** When the log is selected and `logStart` is above 0: its very first entry. */
  readonly firstEntry?: string;
  /** In the order selected. */
  readonly documents: readonly (string | undefined)[];
}

export interface IndexEntry {
  readonly index: string;
  /** Starts with the session's key. */
  readonly member: string;
  /** Epoch milliseconds. */
  readonly score: number;
}

/** Work that is due at some time. The session's own task has the session's key as its id, and no payload. */
export interface Task {
  /** Starts with a session's key. */
  readonly id: string;
  readonly payload?: string;
}

/** Everything in a commit happens, or nothing does. */
export interface Commit {
  readonly key: string;
  /** The version that the change was computed from. */
  readonly expected: string;
  /** Never used before. */
  readonly version: string;
  /** First remove the record, the log, the documents, and the session's members of these indexes. */
  readonly erase?: { readonly indexes: readonly string[] };
  /** Absent only with `erase`: the session is then gone. */
  readonly record?: string;
  readonly append?: readonly string[];
  /** Where snapshots of the log start from now on. Absent: unchanged, at first 0. */
  readonly logStart?: number;
  /** Named texts that live as long as the session. `null` removes one. */
  readonly documents?: readonly (readonly [name: string, text: string | null])[];
  /** The record, log and documents expire this long from now. */
  readonly ttlMs: number;
  /** When the session's own task is due. Absent: it has none. */
  readonly dueAt?: number;
  /** Further tasks, due at once. They outlive the session, for at most `taskTtlMs`. */
  readonly tasks?: readonly Task[];
  /** A member is dropped some time after `score + keepMs`. An index has one `keepMs`. */
  readonly index?: readonly (IndexEntry & { readonly keepMs: number })[];
  readonly unindex?: readonly Omit<IndexEntry, 'score'>[];
  /** Tell every replica's `onChange` listener. */
  readonly notify?: boolean;
  /** Return only once the commit would survive a failover (Redis: `WAIT`) or a power cut (embedded: fsync). */
  readonly durable?: boolean;
}

export const taskTtlMs = 7 * 24 * 3_600_000;

/** How long a blob waits for the commit that refers to it. */
export const blobGraceMs = 60_000;

export interface IndexQuery {
  readonly indexes: readonly string[];
  /** Only members whose score is at most this long ago. */
  readonly keepMs: number;
  /** Only members that contain each of these texts. */
  readonly containing: readonly string[];
  /** Only members that contain this text, whatever the case of its ASCII letters. */
  readonly search?: string;
  /** Only this session's members. */
  readonly key?: string;
  /** Continue after this entry. */
  readonly after?: Omit<IndexEntry, 'index'>;
  readonly limit: number;
}

export interface IndexBounds {
  readonly keepMs: number;
  /** Each shard may be held to its own share of it. */
  readonly capacity: number;
}

export interface Counter {
  readonly name: string;
  /** 0 only reads it. */
  readonly add: number;
  /** It starts again from 0 this long after the first addition. */
  readonly ttlMs: number;
  /** At this total it is full. */
  readonly limit?: number;
}

export interface Tally {
  /** Before the addition. */
  readonly total: number;
  /** When it is full: how long until it starts again. */
  readonly fullForMs?: number;
}

/**
 * Where sessions live. A store knows nothing of runs: it applies commits that were computed elsewhere.
 * While it is unreachable, every method rejects within a second with the `store_unavailable` error,
 * and a commit that was rejected may or may not have been applied.
 */
export interface Store {
  /** No other process can use this store, so a lease held by another process is a dead one's. */
  readonly exclusive: boolean;
  read(key: string, selection: Selection): Promise<Snapshot>;
  /** Resolves to nothing when applied. When `expected` is out of date, resolves to the session as it is now. */
  commit(commit: Commit, onConflict: Selection): Promise<Snapshot | undefined>;
  /** The entries at `from` up to, but not including, `to`. */
  readLog(key: string, from: number, to: number): Promise<string[]>;
  /**
   * Keeps bytes for as long as the session lives, unless it has some of that name. The session need not exist yet,
   * and is kept for at least `blobGraceMs`. Throws `media_busy` when the room that is left is needed for sessions.
   */
  writeBlob(key: string, name: string, bytes: Buffer): Promise<void>;
  readBlob(key: string, name: string): Promise<Buffer | undefined>;
  /**
   * Adds text to the end of a document, without a new version. Does nothing when the session is absent, or when the
   * document would then have more than `maxBytes`. Commits must leave that document alone.
   */
  extendDocument(key: string, name: string, text: string, maxBytes: number): Promise<void>;
  /** Adds members without a commit, and drops the lowest so that about `capacity` are left. It is not atomic. */
  addToIndex(index: string, entries: readonly Omit<IndexEntry, 'index'>[], bounds: IndexBounds): Promise<void>;
  /** Highest score first, then highest member first. */
  list(query: IndexQuery): Promise<IndexEntry[]>;
  /** Stores `value` under `name` (hex digits) unless one is there. Resolves to the earlier value, if any. */
  claim(name: string, value: string, ttlMs: number): Promise<string | undefined>;
  /** Adds to one or more counters of a group (hex digits): to all of them, or to none when one is full. */
  count(group: string, counters: readonly Counter[]): Promise<Tally[]>;
  /** Takes up to `limit` tasks due by `dueBy` and makes them due again at `retryAt`, in case the taker dies. */
  takeTasks(dueBy: number, retryAt: number, limit: number): Promise<Task[]>;
  /** Changes a task that has a payload, if it is still there. */
  postponeTask(task: Required<Task>, dueAt: number): Promise<void>;
  /** Removes a task that has a payload. A session's own task changes only by commits. */
  finishTask(id: string): Promise<void>;
  /** Hears the keys of commits that say `notify`. Best effort: a listener must also poll. */
  onChange(listener: (key: string) => void): void;
  ping(): Promise<void>;
  close(): Promise<void>;
}
