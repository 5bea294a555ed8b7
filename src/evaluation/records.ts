import { parseJson, stringifyJson } from '../core/json.js';
import { randomHex } from '../core/random.js';
import { digest } from '../runs/ids.js';
import { timeOf } from '../runs/views/run.js';
import type { IndexQuery, Store, Task } from '../store/store.js';
import type { Case } from './cases.js';
import { limits } from './limits.js';
import type { Result } from './report.js';
import type { EvaluationView } from './views.js';

export interface EvaluationRecord {
  readonly tenant: string;
  readonly view: EvaluationView;
  readonly concurrency: number;
  /** Of the request, for its retries. */
  readonly fingerprint: string;
  /** Names its cases' sessions. */
  readonly nonce: string;
  /** A letter for each case: `p`assed, `f`ailed or `-`. */
  readonly outcomes: string;
  /** The right to run its cases. Without a token, anyone may take it. */
  readonly lease: { readonly token?: string; readonly until: number };
  /** Times that it lost its replica since its last result. */
  readonly stalls: number;
}

export interface Update {
  readonly record: EvaluationRecord;
  readonly cases?: readonly Case[];
  readonly result?: Result;
}

/** The payload of the task that brings a replica back to an evaluation for as long as it runs. */
export const evaluationTask = 'evaluation';

const resultsPerRead = 100;

export const keyOf = (tenant: string, id: string): string => digest(['evaluation', tenant, id]);
export const taskOf = (key: string): Required<Task> => ({ id: `${key}-${evaluationTask}`, payload: evaluationTask });

export function indexOf(tenant: string, which: 'all' | 'running'): Omit<IndexQuery, 'limit'> {
  return { indexes: [`evaluations:${which}:${tenant}`], keepMs: limits.keepMs, containing: [] };
}

export function ended(
  record: EvaluationRecord,
  status: EvaluationView['status'],
  reason?: string,
  at = Date.now(),
): EvaluationRecord {
  return { ...record, view: { ...record.view, status, reason, finished_at: timeOf(at) } };
}

/** An evaluation is stored as a session is: one record that changes by conditional commits, and its documents. */
export class Records {
  constructor(private readonly store: Store) {}

  async read(key: string): Promise<EvaluationRecord | undefined> {
    const { record } = await this.store.read(key, {});
    return record === undefined ? undefined : (parseJson(record) as EvaluationRecord);
  }

  /** Resolves to the record as it then is. `change` may be called again, and gives nothing to leave it alone. */
  async update(
    key: string,
    change: (record: EvaluationRecord | undefined) => Update | undefined,
  ): Promise<EvaluationRecord | undefined> {
    for (let snapshot = await this.store.read(key, {}); ;) {
      const before = snapshot.record === undefined ? undefined : (parseJson(snapshot.record) as EvaluationRecord);
      const update = change(before);
      if (!update) return before;
      const { record, cases, result } = update;
      const running = record.view.status === 'running';
      const documents: [string, string | null][] = result
        ? [[`result:${result.view.position}`, stringifyJson(result)]]
        : [];
      // The cases are not masked, so they are kept no longer than they are needed.
      if (cases ?? !running) documents.push(['cases', running ? stringifyJson(cases) : null]);
      const entries = entriesOf(key, record);
      const conflict = await this.store.commit(
        {
          key,
          expected: snapshot.version,
          version: randomHex(16),
          record: stringifyJson(record),
          documents,
          ttlMs: Math.max(Date.parse(record.view.created_at) + limits.keepMs - Date.now(), 1),
          tasks: running && !record.lease.token ? [taskOf(key)] : [],
          index: before ? [] : entries,
          unindex: running ? [] : entries.slice(1),
        },
        {},
      );
      if (!conflict) return record;
      snapshot = conflict;
    }
  }

  async remove(key: string, record: EvaluationRecord): Promise<void> {
    const commit = { key, version: '', erase: { indexes: [] }, unindex: entriesOf(key, record), ttlMs: limits.keepMs };
    let snapshot: { version: string } | undefined = await this.store.read(key, {});
    while (snapshot?.version) snapshot = await this.store.commit({ ...commit, expected: snapshot.version }, {});
  }

  async cases(key: string): Promise<Case[]> {
    const { documents } = await this.store.read(key, { documents: ['cases'] });
    return parseJson(documents[0] ?? '[]') as Case[];
  }

  async results(key: string, positions: readonly number[]): Promise<Result[]> {
    const results: Result[] = [];
    for (let from = 0; from < positions.length; from += resultsPerRead) {
      const names = positions.slice(from, from + resultsPerRead).map((position) => `result:${position}`);
      const { documents } = await this.store.read(key, { documents: names });
      results.push(...documents.flatMap((text) => (text === undefined ? [] : (parseJson(text) as Result))));
    }
    return results;
  }
}

/** Of the cases whose letter is one of these. They count from 1. */
export function positionsOf({ outcomes }: EvaluationRecord, letters = 'pf'): number[] {
  return outcomes.split('').flatMap((letter, index) => (letters.includes(letter) ? index + 1 : []));
}

function entriesOf(
  key: string,
  { tenant, view }: EvaluationRecord,
): { index: string; member: string; score: number; keepMs: number }[] {
  const indexes = [...indexOf(tenant, 'all').indexes, ...indexOf(tenant, 'running').indexes];
  return indexes.map((index) => ({ index, member: key, score: Date.parse(view.created_at), keepMs: limits.keepMs }));
}
