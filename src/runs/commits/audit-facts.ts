import type { AuditFact, AuditTrail } from '../../access/audit.js';
import { parseJson } from '../../core/json.js';
import { resultOf } from '../../core/messages.js';
import { numberedId } from '../ids.js';
import { callAt } from '../journal/calls.js';
import { type Entry, isPause, type StartEntry, startsWrite } from '../journal/entries.js';
import { earlierVersion } from './run-index.js';
import type { Change } from '../session/change.js';
import type { Run, SessionRecord } from '../session/record.js';
import { type RunState, type Session, stateOf } from '../session/session.js';
import type { Observer } from './sessions.js';

type Fact = Omit<AuditFact, 'tenant'>;

/** Adds to a commit the audit events of what it stores. */
export function auditing(trail: Pick<AuditTrail, 'entry'>): Observer {
  return (before, after, change, { index }) => {
    const { tenant, userId, id } = change.erase ? before : after.record;
    for (const fact of factsOf(before, after, change)) {
      index.push(trail.entry(after.key, { ...fact, tenant, user_id: userId, session_id: id }));
    }
  };
}

function factsOf(before: SessionRecord, after: Session, change: Change): Fact[] {
  const { action } = change;
  const facts: Fact[] = [];
  if (action?.type) {
    const agent = before.runs.find(({ id }) => id === action.runId)?.agent;
    facts.push({ type: action.type, actor: action.actor, agent, run_id: action.runId, trace_id: action.traceId });
  }
  for (const run of [...change.ended, ...after.record.runs.slice(0, 1)]) {
    const state = stateOf(after, run);
    for (const fact of [...callFacts(state, change), ...approvalFacts(state, earlierVersion(before, run), change)]) {
      facts.push({ agent: run.agent, run_id: run.id, trace_id: run.trace.traceId, ...fact });
    }
  }
  return facts;
}

/** Looks back only from the commit's own entries, since a run may have thousands of commits and calls. */
function callFacts({ run, entries }: RunState, change: Change): Fact[] {
  const callOf = ({ tool, step }: StartEntry): Partial<Fact> => ({ tool, call_id: `${run.id}-${step}` });
  const facts: Fact[] = [];
  for (const entry of change.entries) {
    if (entry.kind !== 'start' && entry.kind !== 'result') continue;
    const start = entries.findLast((other) => other.kind === 'start' && other.step === entry.step);
    if (!start || !startsWrite(start) || entries.lastIndexOf(entry) < 0) continue;
    if (entry.kind === 'start')
      facts.push({ ...callOf(start), type: 'tool.started', arguments: argumentsOf(start, entries) });
    else facts.push({ ...callOf(start), type: 'tool.finished', status: resultOf(entry.message)?.status });
  }
  if (!change.ended.includes(run) || !entries.some(startsWrite)) return facts;
  const finished = new Set(entries.flatMap((entry) => (entry.kind === 'result' ? entry.step : [])));
  for (const start of entries.filter(startsWrite)) {
    if (!finished.has(start.step)) facts.push({ ...callOf(start), type: 'tool.finished', status: 'unknown' });
  }
  return facts;
}

function argumentsOf({ step, personal }: StartEntry, entries: readonly Entry[]): object | undefined {
  return personal ? undefined : (parseJson(callAt(entries, step)?.block.arguments ?? '{}') as object);
}

function approvalFacts({ run, entries }: RunState, earlier: Run | undefined, { action }: Change): Fact[] {
  if (run.pauses === earlier?.pauses) return [];
  return entries.filter(isPause).flatMap(({ kind, step, tool, arguments: args }, index) => {
    if (kind !== 'approval') return [];
    const facts: Fact[] = [];
    const approval = { tool, call_id: `${run.id}-${step}`, approval_id: numberedId(run.id, index) };
    const [was, decision] = [earlier?.pauses?.[index], run.pauses?.[index]?.decision];
    if (!was) facts.push({ type: 'approval.requested', ...approval, arguments: args });
    if (decision && !was?.decision) {
      const by = action && { actor: action.actor, trace_id: action.traceId ?? run.trace.traceId };
      facts.push({ type: 'approval.resolved', ...approval, status: decision.verdict, reason: decision.reason, ...by });
    }
    return facts;
  });
}
