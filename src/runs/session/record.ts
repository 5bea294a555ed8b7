import type { ErrorName } from '../../core/errors.js';
import type { TraceContext } from '../../core/tracing.js';

export const runStatuses = ['queued', 'running', 'waiting', 'completed', 'failed', 'cancelled'] as const;
export type RunStatus = (typeof runStatuses)[number];

export interface Decision {
  readonly verdict: 'approved' | 'denied' | 'expired' | 'answered' | 'cancelled';
  readonly at: number;
  readonly by?: string;
  readonly reason?: string;
}

/** The state of a call that waits for a person. What they are asked is in the journal, under the same step. */
export interface Pause {
  readonly step: string;
  readonly kind: 'approval' | 'ask';
  readonly expiresAt: number;
  readonly decision?: Decision;
  /** The call has its result. */
  readonly done?: boolean;
}

/** A time in which nobody ran a run, and that its journal does not show. */
export interface Wait {
  readonly for: 'turn' | 'retry' | 'recovery';
  /** Absent when a replica died, since nobody knows when. */
  readonly from?: number;
  readonly until?: number;
  /** What had ended the attempt before it. */
  readonly error?: ErrorName;
}

export interface Run {
  readonly id: string;
  readonly agent: string;
  readonly status: RunStatus;
  /** Identifies the request, and the latest message that answered one of the run's questions. */
  readonly fingerprint: string;
  readonly answerFingerprint?: string;
  readonly trace: TraceContext;
  /** Of later requests that continued the run. */
  readonly laterTraceIds?: readonly string[];
  readonly timeZone?: string;
  readonly metadata?: Readonly<Record<string, unknown>>;
  readonly background?: boolean;
  /** While it is queued: a run before it is cancelled rather than left to wait for a person. */
  readonly supersede?: boolean;
  readonly createdAt: number;
  readonly finishedAt?: number;
  /** Its range of the journal. Until it starts, its question waits in a document. */
  readonly from?: number;
  readonly to?: number;
  /** While it is queued and first in line: when the sweeper starts it, unless its caller already has. */
  readonly wakeAt?: number;
  /** How often it has taken the lease. */
  readonly attempts?: number;
  /** Recoveries since its last finished step. */
  readonly stalls?: number;
  /** Running time used. */
  readonly elapsedMs?: number;
  /** A write that has started and has no result. */
  readonly writing?: { readonly step: string; readonly tool: string; readonly timeoutMs: number };
  readonly pauses?: readonly Pause[];
  /** The latest few. */
  readonly waits?: readonly Wait[];
  /** Why it is to stop, or has. `left`: its stream's reader went away. */
  readonly cancel?: 'requested' | 'superseded' | 'left';
  /** Its caller got a reply, so the same words after it has ended are a new turn. */
  readonly replied?: boolean;
  /** It has ended, but a retry continues it. */
  readonly resumable?: boolean;
  /** A retry was refused and told to come back then, so the time for retries starts there. */
  readonly deferredTo?: number;
  readonly degraded?: boolean;
  readonly error?: { readonly name: ErrorName; readonly message: string; readonly retryAfterMs?: number };
}

/** The right to run the first of a session's runs, and so to append to its journal. */
export interface Lease {
  readonly token: string;
  /** The process that holds it. */
  readonly holder: string;
  readonly until: number;
}

/** All that replicas must agree on about a session. It changes only by the transitions in this folder. */
export interface SessionRecord {
  readonly format: 1;
  readonly tenant: string;
  /** Empty in what is left of a deleted session. */
  readonly id: string;
  readonly userId?: string;
  /** Its runs are rehearsals, and it takes no other. */
  readonly rehearsal?: true;
  /** Every agent that has been asked in it. */
  readonly agents?: readonly string[];
  /** How many entries the journal has, and where the part starts that a turn loads. */
  readonly length: number;
  readonly logStart?: number;
  /** The first question must not go to the model again. */
  readonly goalWithheld?: boolean;
  /** Unfinished runs in order of admission. Finished ones are documents. */
  readonly runs: readonly Run[];
  /** The last run that started and ended. */
  readonly latest?: Run;
  readonly lease?: Lease;
  /** Tools with a write of unknown outcome. Calling them needs an approval. */
  readonly doubts?: readonly string[];
  /** The session's variables. */
  readonly state?: Readonly<Record<string, unknown>>;
  /** By agent, the version of its instructions that this session has. */
  readonly versions?: Readonly<Record<string, string>>;
  /** Someone waits for news, so commits are announced to all replicas. */
  readonly watched?: boolean;
  /** It has had a request with an `Idempotency-Key`. */
  readonly keyed?: boolean;
  /** When it was last deleted. A key claimed before then must not start its run again. */
  readonly erasedAt?: number;
}

export function isFinished({ status }: Pick<Run, 'status'>): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

export function openPauses(run: Run | undefined): Pause[] {
  return run?.pauses?.filter((pause) => !pause.decision) ?? [];
}

/** When the session next needs the sweeper. */
export function dueAt({ lease, runs: [head] }: SessionRecord): number | undefined {
  if (lease) return lease.until;
  if (head?.status === 'waiting') return Math.min(...openPauses(head).map((pause) => pause.expiresAt));
  return head?.wakeAt;
}
