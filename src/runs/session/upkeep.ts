import { type Change, hasLiveLease, type Moment, unchanged, vacant, withRecord, withRun } from './change.js';
import { withExpiries } from './decisions.js';
import type { Run, SessionRecord } from './record.js';
import { cancel, canContinue, end, requeue, take } from './turns.js';

const maxStalls = 3;

/** When the sweeper next makes sure that a background run has its job: soon at first, since making one can fail. */
function nextJobCheck({ createdAt }: Run, now: number): number {
  return now + Math.min(Math.max(now - createdAt, 2000), 60_000);
}

const stalled: Partial<Run> = {
  status: 'failed',
  resumable: true,
  error: {
    name: 'recovery_failed',
    message: `The run's replica died ${maxStalls + 1} times at the same step. Check the gateway's logs and memory.`,
  },
};

/** What the sweeper does with a session that is due. It always commits, which sets the next due time. */
export function wake(record: SessionRecord, moment: Moment): Change {
  const [head] = record.runs;
  if (!record.id) return unchanged(record);
  const change = unchanged({ ...record });
  if (!head || hasLiveLease(record, moment)) return change;
  if (record.lease) {
    const stalls = (head.stalls ?? 0) + 1;
    if (head.cancel) return cancel(change, head.id, head.cancel, moment);
    if (stalls > maxStalls) return end(change, head.id, stalled, moment.now);
    return take(withRun(change, head.id, { stalls }), moment);
  }
  const pauses = withExpiries(head, moment.now);
  if (head.status === 'waiting' && !canContinue({ ...head, pauses })) return change;
  const ready = withRun(change, head.id, { pauses });
  return head.background ? requeue(ready, head, nextJobCheck(head, moment.now)) : take(ready, moment);
}

/** Takes the lease for a run whose turn has come. A job names the attempt that it was made for. */
export function takeTurn(record: SessionRecord, runId: string, moment: Moment, attempts?: number): Change {
  const [head] = record.runs;
  const ready = head?.id === runId && head.status === 'queued' && moment.offer;
  const current = attempts === undefined || attempts === (head?.attempts ?? 0);
  return ready && current ? take(unchanged(record), moment) : unchanged(record);
}

export function watch(record: SessionRecord): Change {
  const change = unchanged(record);
  return record.watched || record.runs.length === 0 ? change : withRecord(change, { watched: true });
}

/** Notes whether a caller got its reply, where the run's own last commit could not know. */
export function markReplied(record: SessionRecord, runId: string, replied: boolean): Change {
  const change = unchanged(record);
  if (record.runs.some(({ id }) => id === runId)) return withRun(change, runId, { replied });
  return record.latest?.id === runId ? withRecord(change, { latest: { ...record.latest, replied } }) : change;
}

/** Cancels every run. Once none is left, removes the session; until then, it has to be applied again. */
export function erase(record: SessionRecord, moment: Moment): Change {
  let change = unchanged(record);
  if (!record.id) return change;
  for (const run of record.runs.toReversed()) change = cancel(change, run.id, 'requested', moment);
  if (record.runs.length > 0) return change;
  const remains = record.keyed ? { ...vacant, keyed: true, erasedAt: moment.now } : vacant;
  return { ...unchanged(remains), erase: true };
}
