import { parseJson, stringifyJson } from '../../core/json.js';
import type { Snapshot } from '../../store/store.js';
import type { Entry } from '../journal/entries.js';
import { vacant } from './change.js';
import type { Run, SessionRecord } from './record.js';

/** A session as of one version: its record, and the recent part of its journal. */
export interface Session {
  readonly key: string;
  readonly version: string;
  readonly record: SessionRecord;
  /** The journal from `record.logStart` on. */
  readonly log: readonly Entry[];
  /** The first question, once it is no longer in `log`. */
  readonly goal?: Entry;
  /** The length of `log` as JSON. */
  readonly size: number;
}

/** A run with all that is stored about it. */
export interface RunState {
  readonly record: SessionRecord;
  readonly run: Run;
  readonly entries: readonly Entry[];
}

export function absentSession(key: string): Session {
  return { key, version: '', record: vacant, log: [], size: 0 };
}

export function readRecord({ record }: Snapshot): SessionRecord {
  return record === undefined ? vacant : (parseJson(record) as SessionRecord);
}

export function readEntry(text: string): Entry {
  return parseJson(text) as Entry;
}

export function sizeOf(texts: readonly string[]): number {
  return texts.reduce((size, text) => size + text.length, 0);
}

export function readSession(key: string, snapshot: Snapshot): Session {
  const { version, log, firstEntry } = snapshot;
  const goal = firstEntry === undefined ? undefined : readEntry(firstEntry);
  return { key, version, record: readRecord(snapshot), log: log.map(readEntry), goal, size: sizeOf(log) };
}

/** Of a run that is under way or has just ended, so that its entries are in the session's `log`. */
export function stateOf({ record, log }: Session, run: Run): RunState {
  const start = record.logStart ?? 0;
  const entries = run.from === undefined ? [] : log.slice(run.from - start, (run.to ?? record.length) - start);
  return { record, run, entries };
}

/** The journal before a run, as far as a model may be shown it. */
export function entriesBefore({ record, log, goal }: Session, { from = record.length }: Run): Entry[] {
  const earlier = log.slice(0, from - (record.logStart ?? 0));
  return goal && !record.goalWithheld ? [goal, ...earlier] : earlier;
}

/** Stops loading the oldest turns once no model's window could hold them. They stay stored. */
export function bounded(session: Session, maxSize: number): Session {
  if (session.size <= maxSize) return session;
  const { record, log } = session;
  let cut = { count: 0, size: session.size };
  let size = session.size;
  for (const [count, entry] of log.entries()) {
    if (entry.kind === 'question') cut = { count, size };
    if (cut.size <= maxSize * 0.75) break;
    size -= stringifyJson(entry).length;
  }
  if (cut.count === 0) return session;
  const logStart = (record.logStart ?? 0) + cut.count;
  const goal = session.goal ?? log[0];
  return { ...session, record: { ...record, logStart }, log: log.slice(cut.count), goal, size: cut.size };
}
