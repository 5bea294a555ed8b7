import type { IndexEntry, IndexQuery } from '../store/store.js';
import { sessionKey } from './ids.js';
import { openPauses, type Run, type RunStatus, runStatuses, type SessionRecord } from './session/record.js';
import type { Observer } from './sessions.js';

/** An unfinished run leaves its index by a commit. This only bounds what a lost session leaves behind. */
const unfinishedKeepMs = 90 * 24 * 3_600_000;

export interface RunFilter {
  /** `approval`: with an approval that nobody has decided, even while the calls beside it run. */
  readonly status?: RunStatus | 'approval';
  readonly sessionId?: string;
  readonly traceId?: string;
  readonly agent?: string;
  readonly userId?: string;
}

const indexName = (tenant: string, status: NonNullable<RunFilter['status']>): string => `runs:${status}:${tenant}`;
/** Of every tenant, to be counted. */
const allApprovals = 'approvals';
const field = (name: string, value: string): string => `|${name}=${encodeURIComponent(value)}|`;

const needsApprover = (run: Run): boolean => openPauses(run).some(({ kind }) => kind === 'approval');

/** A run is in one index per tenant and status. Its member spells out whatever a list can filter by. */
function entriesOf({ tenant, userId }: SessionRecord, run: Run): Omit<IndexEntry, 'score'>[] {
  let member = run.id + field('a', run.agent) + field('t', run.trace.traceId);
  for (const traceId of run.laterTraceIds ?? []) member += field('t', traceId);
  if (userId !== undefined) member += field('u', userId);
  const entry = { index: indexName(tenant, run.status), member };
  if (!needsApprover(run)) return [entry];
  return [entry, { ...entry, index: indexName(tenant, 'approval') }, { index: allApprovals, member: run.id }];
}

/** An index is trimmed by score, so a run that took long stands at its end, or it would drop out as it finishes. */
function placeOf({ createdAt, finishedAt = createdAt }: Run, ttlMs: number): number {
  return finishedAt - createdAt > ttlMs / 100 ? finishedAt : createdAt;
}

export function runIdOf({ member }: IndexEntry): string {
  return member.slice(0, member.indexOf('|'));
}

export function indexRuns(ttlMs: number): Observer {
  return (before, { record }, change, effects) => {
    if (change.erase) effects.erasedIndexes.push(...runStatuses.map((status) => indexName(before.tenant, status)));
    for (const run of [...record.runs, ...change.ended]) {
      const previous = earlierVersion(before, run);
      if (
        previous?.status === run.status &&
        previous.laterTraceIds === run.laterTraceIds &&
        previous.pauses === run.pauses
      )
        continue;
      if (previous) effects.unindex.push(...entriesOf(before, previous));
      const [score, keepMs] = [placeOf(run, ttlMs), run.finishedAt === undefined ? unfinishedKeepMs : ttlMs];
      for (const { index, member } of entriesOf(record, run)) effects.index.push({ index, member, score, keepMs });
    }
  };
}

export function earlierVersion({ runs, latest }: SessionRecord, { id }: Run): Run | undefined {
  return runs.find((run) => run.id === id) ?? (latest?.id === id ? latest : undefined);
}

export function runQuery(tenant: string, filter: RunFilter): Omit<IndexQuery, 'limit'> {
  const fields = Object.entries({ a: filter.agent, t: filter.traceId, u: filter.userId });
  return {
    indexes: (filter.status ? [filter.status] : runStatuses).map((status) => indexName(tenant, status)),
    keepMs: unfinishedKeepMs,
    containing: fields.flatMap(([name, value]) => (value === undefined ? [] : [field(name, value)])),
    key: filter.sessionId === undefined ? undefined : sessionKey(tenant, filter.sessionId),
  };
}

export const allApprovalsQuery = { indexes: [allApprovals], keepMs: unfinishedKeepMs, containing: [] };
