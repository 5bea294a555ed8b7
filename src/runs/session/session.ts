import { parseJson } from '../../core/json.js';
import type { Snapshot } from '../../store/store.js';
import { readEntry, writeEntry } from '../journal/codec.js';
import type { Entry } from '../journal/entries.js';
import { type Change, vacant } from './change.js';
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
  /** `log` is more than a turn should load. The next run has to carry its conversation over, or old turns go. */
  readonly overfull?: boolean;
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

/** The session after a change: with its new entries, and without those that a turn no longer loads. */
export function grown(
  before: Session,
  { record, entries }: Change,
  addedSize: number,
  maxSize: number,
): Omit<Session, 'version'> {
  const log = before.log.concat(entries);
  let { size, goal } = before;
  size += addedSize;
  const start = before.record.logStart ?? 0;
  let count = (record.logStart ?? 0) - start;
  if (size > maxSize && entries[0]?.kind === 'question' && sizeBeforeLatestTurn(before) > maxSize)
    count = excessOf(log, size - maxSize * 0.75);
  if (count === 0) return { key: before.key, record, log, goal, size, overfull: size > maxSize };
  goal ??= log[0];
  size -= sizeOf(log.slice(0, count).map(writeEntry));
  const shortened = { ...record, logStart: start + count };
  return { key: before.key, record: shortened, log: log.slice(count), goal, size, overfull: size > maxSize };
}

function sizeBeforeLatestTurn({ log, size }: Session): number {
  return size - sizeOf(log.slice(log.findLastIndex(({ kind }) => kind === 'question')).map(writeEntry));
}

/** How many entries make up the oldest whole turns of that size. No model's window could hold them; they stay stored. */
function excessOf(log: readonly Entry[], excess: number): number {
  let [count, size] = [0, 0];
  for (const [index, entry] of log.entries()) {
    if (entry.kind === 'question') count = index;
    if (entry.kind === 'question' && size >= excess) break;
    size += writeEntry(entry).length;
  }
  return count;
}
