import type { Actor } from '../../access/principal.js';
import type { Entry } from '../journal/entries.js';
import type { Lease, Run, SessionRecord } from './record.js';

/** What a transition wants committed. One that holds the very record it was given commits nothing. */
export interface Change {
  readonly record: SessionRecord;
  readonly entries: readonly Entry[];
  readonly ended: readonly Run[];
  /** `null` removes a document. */
  readonly documents: readonly (readonly [name: string, value: unknown])[];
  readonly erase?: boolean;
  readonly durable?: boolean;
  readonly action?: Action;
}

/** The request behind a change, for the audit trail. With a `type`, it is an event of its own. */
export interface Action {
  readonly type?: 'run.cancel_requested' | 'session.deleted';
  readonly actor?: Actor;
  readonly traceId?: string;
  readonly runId?: string;
}

/** Everything outside the record that a transition may depend on. */
export interface Moment {
  readonly now: number;
  readonly leaseMs: number;
  /** The lease to take, should a run start. Absent when this replica must not start one. */
  readonly offer?: Omit<Lease, 'until'>;
  /** Set when no other process can be alive: leases that this one does not hold have lapsed. */
  readonly onlyHolder?: string;
  readonly document: (name: string) => unknown;
}

/** The end of an id is enough within one session. */
export const documentNames = {
  run: (runId: string): string => `run:${runId.slice(-12)}`,
  question: (runId: string): string => `question:${runId.slice(-12)}`,
  key: (keyHash: string): string => `key:${keyHash.slice(-20)}`,
};

/** The record of a session that does not exist. */
export const vacant: SessionRecord = { format: 1, tenant: '', id: '', length: 0, runs: [] };

export function unchanged(record: SessionRecord): Change {
  return { record, entries: [], ended: [], documents: [] };
}

export function withRecord(change: Change, fields: Partial<SessionRecord>): Change {
  return { ...change, record: { ...change.record, ...fields } };
}

export function withRun(change: Change, runId: string, fields: Partial<Run>): Change {
  return withRecord(change, {
    runs: change.record.runs.map((run) => (run.id === runId ? { ...run, ...fields } : run)),
  });
}

export function withDocument(change: Change, name: string, value: unknown): Change {
  return { ...change, documents: [...change.documents, [name, value]] };
}

export function findRun(record: SessionRecord, runId: string, document: Moment['document']): Run | undefined {
  const unfinished = record.runs.find((run) => run.id === runId);
  if (unfinished) return unfinished;
  if (record.latest?.id === runId) return record.latest;
  const stored = document(documentNames.run(runId)) as Omit<Run, 'id'> | undefined;
  return stored && { ...stored, id: runId };
}

export function hasLiveLease({ lease }: SessionRecord, { now, onlyHolder }: Moment): boolean {
  return lease !== undefined && lease.until > now && (onlyHolder === undefined || lease.holder === onlyHolder);
}

const maxLaterTraces = 4;

export function withTrace(run: Run, traceId: string): Pick<Run, 'laterTraceIds'> {
  const { trace, laterTraceIds = [] } = run;
  if (trace.traceId === traceId || laterTraceIds.includes(traceId)) return {};
  return { laterTraceIds: [...laterTraceIds, traceId].slice(-maxLaterTraces) };
}
