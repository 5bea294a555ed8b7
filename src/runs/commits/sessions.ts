import { LRUCache } from 'lru-cache';
import { GatewayError } from '../../core/errors.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import { PassingMap } from '../../core/passing-map.js';
import { randomHex } from '../../core/random.js';
import type { Commit, Snapshot, Store, Task } from '../../store/store.js';
import { writeEntry } from '../journal/codec.js';
import { type Change, type Moment, vacant } from '../session/change.js';
import { dueAt, type SessionRecord } from '../session/record.js';
import { absentSession, grown, readSession, type Session, sizeOf } from '../session/session.js';

export type Transition<Result extends Change> = (session: Session, moment: Moment) => Result;

export interface Updated<Result extends Change> {
  readonly session: Session;
  readonly change: Result;
}

export interface UpdateOptions {
  /** Offers the transition a lease with this token. */
  readonly token?: string;
  /** Documents that the transition is sure to need. Any other costs one more round trip. */
  readonly documents?: readonly string[];
  /** The session as the caller last saw it, in case the cache has dropped it. */
  readonly known?: Session;
}

/** What else a commit carries. */
export interface Effects {
  readonly tasks: Task[];
  readonly index: NonNullable<Commit['index']>[number][];
  readonly unindex: NonNullable<Commit['unindex']>[number][];
  readonly erasedIndexes: string[];
}

/** Derives index entries and outgoing work from a change, to be stored in the same commit. */
export type Observer = (before: SessionRecord, after: Session, change: Change, effects: Effects) => void;

export interface SessionsOptions {
  readonly ttlMs: number;
  readonly leaseMs: number;
  /** How much of a journal a turn loads, as the length of its JSON. */
  readonly historySize: () => number;
  readonly observers: readonly Observer[];
}

class DocumentNeeded extends Error {}

export function isStoreDown(error: unknown): error is GatewayError {
  return error instanceof GatewayError && error.error === 'store_unavailable';
}

/**
 * Applies transitions to sessions. It starts from the version that this replica saw last, so an uncontended
 * change is one round trip; the store refuses a commit made from an old version, and the transition runs again.
 */
export class Sessions {
  private readonly listeners: ((key: string) => void)[] = [];
  private readonly holder = randomHex(12);
  private readonly updating = new PassingMap<string, Promise<unknown>>();
  private readonly cache = new LRUCache<string, Session>({
    max: 2000,
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: ({ size }) => size + 1024,
  });

  constructor(
    private readonly store: Store,
    private readonly options: SessionsOptions,
  ) {
    store.onChange((key) => this.announce(key));
  }

  /** Hears of changes to watched sessions, on any replica. Best effort: a listener must also poll. */
  onChange(listener: (key: string) => void): void {
    this.listeners.push(listener);
  }

  /** A replica's updates of one session are applied in the order asked. */
  update<Result extends Change>(
    key: string,
    transition: Transition<Result>,
    options: UpdateOptions = {},
  ): Promise<Updated<Result>> {
    const apply = (): Promise<Updated<Result>> => this.apply(key, transition, options);
    // Those behind an update that found the store down do not each wait for it in turn.
    const afterFailure = (error: unknown): Promise<Updated<Result>> =>
      isStoreDown(error) ? Promise.reject(error) : apply();
    const update = this.updating.get(key)?.then(apply, afterFailure) ?? apply();
    const forget = (): void => {
      if (this.updating.get(key) === update) this.updating.delete(key);
    };
    this.updating.set(key, update);
    update.then(forget, forget);
    return update;
  }

  private async apply<Result extends Change>(
    key: string,
    transition: Transition<Result>,
    { token, documents = [], known }: UpdateOptions,
  ): Promise<Updated<Result>> {
    const names = [...documents];
    let session = this.cache.get(key) ?? known ?? absentSession(key);
    let snapshot = names.length > 0 ? await this.read(session, names) : undefined;
    const document = (name: string): unknown => {
      const position = names.indexOf(name);
      if (position < 0) throw new DocumentNeeded(name);
      const text = snapshot?.documents[position];
      return text === undefined ? undefined : parseJson(text);
    };

    for (;;) {
      if (snapshot && snapshot.version !== session.version) this.cache.set(key, (session = readSession(key, snapshot)));
      let change: Result | undefined;
      try {
        change = transition(session, this.moment(document, token));
      } catch (error) {
        if (error instanceof DocumentNeeded) names.push(error.message);
        else if (snapshot) throw error;
      }
      if (change && change.record !== session.record) {
        const { after, commit } = this.prepare(session, change);
        snapshot = await this.store.commit(commit, { log: true, documents: names });
        if (snapshot) continue;
        this.cache.set(key, after);
        if (commit.notify) this.announce(key);
        return { session: after, change };
      }
      // A refusal, or a finding that there is nothing to do, counts only when made from what the store holds.
      if (change && snapshot) return { session, change };
      snapshot = await this.read(session, names);
    }
  }

  private announce(key: string): void {
    for (const listener of this.listeners) listener(key);
  }

  /** Leaves out the log while the version is the one already held. */
  private async read({ key, version }: Session, documents: readonly string[]): Promise<Snapshot> {
    const snapshot = await this.store.read(key, { documents, log: version === '' });
    return version === '' || snapshot.version === version ? snapshot : this.store.read(key, { documents, log: true });
  }

  private moment(document: Moment['document'], token?: string): Moment {
    const { holder } = this;
    return {
      now: Date.now(),
      leaseMs: this.options.leaseMs,
      offer: token === undefined ? undefined : { token, holder },
      onlyHolder: this.store.exclusive ? holder : undefined,
      document,
    };
  }

  private prepare(before: Session, change: Change): { after: Session; commit: Commit } {
    const { key } = before;
    const append = change.entries.map(writeEntry);
    const version = change.record === vacant ? '' : randomHex(16);
    const kept = change.erase ? absentSession(key) : before;
    const after = { ...grown(kept, change, sizeOf(append), this.options.historySize()), version };
    const effects: Effects = { tasks: [], index: [], unindex: [], erasedIndexes: [] };
    for (const observe of this.options.observers) observe(before.record, after, change, effects);

    const { record } = after;
    const due = dueAt(record);
    const commit: Commit = {
      key,
      expected: before.version,
      version,
      erase: change.erase ? { indexes: effects.erasedIndexes } : undefined,
      record: record === vacant ? undefined : stringifyJson(record),
      append,
      logStart: record.logStart === before.record.logStart ? undefined : record.logStart,
      documents: change.documents.map(([name, value]) => [name, value === null ? null : stringifyJson(value)]),
      ttlMs: this.options.ttlMs + (due === undefined ? 0 : Math.max(0, due - Date.now())),
      dueAt: due,
      tasks: effects.tasks,
      index: effects.index,
      unindex: effects.unindex,
      notify: before.record.watched ?? record.watched,
      durable: change.durable,
    };
    return { after, commit };
  }
}
