import { GatewayError } from '../../core/errors.js';
import { type Change, findRun, type Moment, unchanged, withRun, withTrace } from './change.js';
import type { Decision, Run, SessionRecord } from './record.js';
import { isResumable, resume, take } from './turns.js';

export interface Ruling {
  readonly runId: string;
  /** Which of the run's pauses. */
  readonly index: number;
  readonly verdict: 'approved' | 'denied';
  readonly by?: string;
  readonly reason?: string;
  readonly traceId: string;
}

export function approvalNotFound(): GatewayError {
  return new GatewayError('approval_not_found', 'No such approval. GET /approvals lists those that wait.');
}

/** Stores a person's decision once, and continues the run if it was waiting. */
export function decide(record: SessionRecord, ruling: Ruling, moment: Moment): Change {
  const { runId, index, verdict, by, reason, traceId } = ruling;
  const change = unchanged(record);
  const run = findRun(record, runId, moment.document);
  const pause = run?.pauses?.[index];
  if (!run || pause?.kind !== 'approval') throw approvalNotFound();

  const earlier = pause.decision?.verdict ?? (pause.expiresAt <= moment.now ? 'expired' : undefined);
  if (earlier === verdict || (earlier === 'expired' && verdict === 'denied')) {
    // The same decision again is a retry, and continues a run that failed after it.
    const continues = run.status === 'failed' && isResumable(record, run);
    return continues ? take(resume(change, { ...run, ...withTrace(run, traceId) }), moment) : change;
  }
  if (earlier) throw new GatewayError('approval_decided', `This approval is already ${earlier}, and that is final.`);

  const decision: Decision = { verdict, at: moment.now, by, reason };
  const pauses = run.pauses?.with(index, { ...pause, decision });
  const decided = withRun(change, runId, { pauses, ...withTrace(run, traceId) });
  return run.status === 'waiting' ? take(decided, moment) : decided;
}

export function withExpiries(run: Run, now: number): Run['pauses'] {
  const decision: Decision = { verdict: 'expired', at: now };
  return run.pauses?.map((pause) => (!pause.decision && pause.expiresAt <= now ? { ...pause, decision } : pause));
}
