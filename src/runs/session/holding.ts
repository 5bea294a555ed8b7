import type { ErrorName } from '../../core/errors.js';
import type { Entry } from '../journal/entries.js';
import { type Change, type Moment, unchanged, withRecord, withRun } from './change.js';
import { openPauses, type Run, type SessionRecord } from './record.js';
import { append, cancellation, canContinue, end, leaseEnd, requeue, withWait } from './turns.js';

export class LeaseLost extends Error {
  constructor() {
    super('Another replica has taken over this run.');
  }
}

/** What the holder of a lease has to store. */
export interface Progress {
  readonly token: string;
  readonly entries: readonly Entry[];
  /** Where the entries go in the journal. If it has grown past that, an earlier attempt did store them. */
  readonly position: number;
  readonly elapsedMs: number;
}

/** How the holder's work on a run is over. */
export type Ending =
  | { readonly status: 'completed'; readonly degraded?: boolean; readonly resumable?: boolean }
  | { readonly status: 'failed'; readonly error: Run['error']; readonly resumable?: boolean }
  | { readonly status: 'cancelled' }
  | { readonly status: 'waiting' }
  /** Handed back, to be continued at `wakeAt`. */
  | { readonly status: 'queued'; readonly wakeAt: number; readonly error?: ErrorName };

function stored(record: SessionRecord, progress: Progress): { change: Change; run: Run } {
  const change = append(unchanged(record), record.length === progress.position ? progress.entries : []);
  const [run] = change.record.runs;
  if (!run || record.lease?.token !== progress.token) throw new LeaseLost();
  return { change, run };
}

/** Stores steps and renews the lease. */
export function advance(record: SessionRecord, progress: Progress, moment: Moment): Change {
  const { change, run } = stored(record, progress);
  return withRecord(change, {
    runs: [{ ...run, elapsedMs: progress.elapsedMs }, ...record.runs.slice(1)],
    lease: record.lease && { ...record.lease, until: leaseEnd(run, moment) },
  });
}

/** Stores the last steps and lets go of the lease. `attended`: whoever asked is there to get the reply. */
export function release(
  record: SessionRecord,
  progress: Progress,
  ending: Ending,
  attended: boolean,
  { now }: Moment,
): Change {
  const { change, run } = stored(record, progress);
  const replied = attended || run.replied;
  if (ending.status === 'completed' || ending.status === 'failed') {
    return end(change, run.id, { ...ending, replied, cancel: undefined }, now);
  }
  if (ending.status === 'cancelled' || run.cancel) {
    return end(change, run.id, { ...cancellation(run.cancel ?? 'requested'), replied }, now);
  }
  const timed = withRun(change, run.id, { elapsedMs: progress.elapsedMs });
  if (ending.status === 'queued') {
    const waits = withWait(run, { for: ending.error ? 'retry' : 'recovery', from: now, error: ending.error });
    return requeue(withRun(timed, run.id, { waits }), run, ending.wakeAt);
  }
  // A decision can arrive while the calls beside it are still running.
  if (canContinue(run)) return requeue(timed, run, now);
  if (record.runs.some((later) => later.supersede))
    return end(change, run.id, { ...cancellation('superseded'), replied }, now);
  // After one answer, the same words answer a second question only if the caller has been shown it.
  const shown = run.answerFingerprint && openPauses(run).at(0)?.kind === 'ask' ? attended : replied;
  return withRecord(withRun(timed, run.id, { status: 'waiting', replied: shown }), { lease: undefined });
}
