import type { IndexEntry, IndexQuery } from '../../store/store.js';
import { sessionKey } from '../ids.js';
import { openPauses, type Run, type RunStatus, runStatuses, type SessionRecord } from '../session/record.js';
import type { Observer } from './sessions.js';

const dayMs = 24 * 3_600_000;
/** Lists reach as far back as the indexes do, since a member whose session has expired leads to nothing. */
const listedMs = 36_500 * dayMs;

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
const keptIndex = (tenant: string): string => `sessions:kept:${tenant}`;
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

function indexesOf(tenant: string): string[] {
  return [...runStatuses.map((status) => indexName(tenant, status)), keptIndex(tenant)];
}

const logIndexesOf = (tenant: string): string[] => logLevels.map((level) => logIndex(level, tenant));

export function indexRuns(ttlMs: number, approvalTtlMs: number): Observer {
  // An unfinished run leaves its index by a commit. This only bounds what a lost session leaves behind.
  const unfinishedKeepMs = Math.max(90 * dayMs, 10 * approvalTtlMs);
  // A session must be found for as long as it lives, or erasing its user would miss it. Its last commit can come
  // this much after its run's place; one that comes later still gives it an entry of its own.
  const slackMs = ttlMs / 50;
  const finishedKeepMs = Math.ceil(ttlMs + slackMs);
  return (before, { key, record }, change, effects) => {
    const { tenant, userId, latest } = record;
    if (change.erase) effects.erasedIndexes.push(...indexesOf(before.tenant), ...logIndexesOf(before.tenant));
    const idle = record.runs.length === 0 && change.ended.length === 0;
    if (idle && userId !== undefined && Date.now() > (latest ? placeOf(latest, ttlMs) : 0) + slackMs) {
      const member = key + field('u', userId);
      effects.index.push({ index: keptIndex(tenant), member, score: Date.now(), keepMs: finishedKeepMs });
    }
    for (const run of [...record.runs, ...change.ended]) {
      const previous = earlierVersion(before, run);
      if (
        previous?.status === run.status &&
        previous.laterTraceIds === run.laterTraceIds &&
        previous.pauses === run.pauses
      )
        continue;
      if (previous) effects.unindex.push(...entriesOf(before, previous));
      const [score, keepMs] = [placeOf(run, ttlMs), run.finishedAt === undefined ? unfinishedKeepMs : finishedKeepMs];
      for (const { index, member } of entriesOf(record, run)) effects.index.push({ index, member, score, keepMs });
    }
  };
}

export function earlierVersion({ runs, latest }: SessionRecord, { id }: Run): Run | undefined {
  return runs.find((run) => run.id === id) ?? (latest?.id === id ? latest : undefined);
}

/** What a member holds when it matches. Log lines spell theirs alike, so one query can list them among runs. */
export function filterFields({ agent, traceId, userId }: RunFilter): string[] {
  const fields = Object.entries({ a: agent, t: traceId, u: userId });
  return fields.flatMap(([name, value]) => (value === undefined ? [] : [field(name, value)]));
}

export const logLevels = ['info', 'warn', 'error'] as const;
export type LogLevel = (typeof logLevels)[number];

export function logIndex(level: LogLevel, tenant?: string): string {
  return tenant === undefined ? `logs:${level}` : `logs:${level}:${tenant}`;
}

export function runQuery(tenant: string, filter: RunFilter): Omit<IndexQuery, 'limit'> {
  return {
    indexes: (filter.status ? [filter.status] : runStatuses).map((status) => indexName(tenant, status)),
    keepMs: listedMs,
    containing: filterFields(filter),
    key: filter.sessionId === undefined ? undefined : sessionKey(tenant, filter.sessionId),
  };
}

export const allApprovalsQuery = { indexes: [allApprovals], keepMs: listedMs, containing: [] };

/** Has at least one member for each session of the user. */
export function userQuery(tenant: string, userId: string): Omit<IndexQuery, 'limit'> {
  return { ...runQuery(tenant, { userId }), indexes: indexesOf(tenant) };
}
