import { resultOf } from '../../core/messages.js';
import { type Entry, type FailureEntry, isPause, type QuestionEntry } from '../journal/entries.js';
import { type Change, documentNames, hasLiveLease, type Moment, withDocument, withRecord, withRun } from './change.js';
import { openPauses, type Pause, type Run, type SessionRecord, type Wait } from './record.js';

/** How long a waiting caller has to start its own run before the sweeper does. */
const handOverMs = 1000;
/** How long the lease outlasts a write's time-out. */
const writeMarginMs = 2000;
const maxWaits = 10;

export function leaseEnd(run: Run, { now, leaseMs }: Moment): number {
  return now + Math.max(leaseMs, run.writing ? run.writing.timeoutMs + writeMarginMs : 0);
}

/** Starts or continues the first run under the offered lease. Without an offer, leaves it to the sweeper. */
export function take(change: Change, moment: Moment, question?: QuestionEntry): Change {
  const [head, ...rest] = change.record.runs;
  if (!head) return change;
  if (!moment.offer) return requeue(change, head, moment.now);
  const run: Run = {
    ...head,
    status: 'running',
    from: head.from ?? change.record.length,
    attempts: (head.attempts ?? 0) + 1,
    wakeAt: undefined,
    writing: undefined,
    supersede: undefined,
    waits: question ? undefined : waitsUntil(change.record, head, moment.now),
  };
  const lease = { ...moment.offer, until: moment.now + moment.leaseMs };
  const taken = withRecord(change, { runs: [run, ...rest], lease, doubts: doubtsAfter(change.record, head) });
  if (head.from !== undefined) return taken;
  if (question) return append(taken, [question]);
  const name = documentNames.question(head.id);
  return append(withDocument(taken, name, null), [moment.document(name) as QuestionEntry]);
}

export function withWait({ waits = [] }: Run, wait: Wait): readonly Wait[] {
  return [...waits, wait].slice(-maxWaits);
}

function waitsUntil({ lease }: SessionRecord, run: Run, until: number): Run['waits'] {
  if (run.from === undefined) return [{ for: 'turn', from: run.createdAt, until }];
  return lease ? withWait(run, { for: 'recovery', until }) : run.waits?.map((wait) => ({ until, ...wait }));
}

/** Lets go of the lease, if any, and leaves the first run to be taken at `wakeAt`. */
export function requeue(change: Change, head: Run, wakeAt: number): Change {
  return withRecord(withRun(change, head.id, { status: 'queued', wakeAt }), { lease: undefined });
}

/** Adds entries to the first run's journal, and notes in the record what other replicas must know of them. */
export function append(change: Change, entries: readonly Entry[]): Change {
  const [head, ...rest] = change.record.runs;
  if (!head || entries.length === 0) return change;
  const run = entries.reduce(noted, head);
  const length = change.record.length + entries.length;
  const record = entries.reduce(remembered, { ...change.record, runs: [run, ...rest], length });
  return { ...change, record, entries: [...change.entries, ...entries] };
}

/** What outlasts the run. */
function remembered(record: SessionRecord, entry: Entry): SessionRecord {
  if (entry.kind === 'summary') return { ...record, logStart: entry.upTo };
  if (entry.kind === 'version') return { ...record, versions: { ...record.versions, [entry.agent]: entry.version } };
  if (entry.kind === 'withheld' && record.runs[0]?.from === 0) return { ...record, goalWithheld: true };
  if (entry.kind !== 'result') return record;
  if (entry.state) return { ...record, state: withVariables(record.state, entry.state) };
  const unknown = resultOf(entry.message)?.status === 'unknown';
  return unknown ? { ...record, doubts: including(record.doubts, entry.message.sender) } : record;
}

export function withVariables(state: SessionRecord['state'], changes: SessionRecord['state']): Record<string, unknown> {
  return Object.fromEntries(Object.entries({ ...state, ...changes }).filter(([, value]) => value !== null));
}

function noted(run: Run, entry: Entry): Run {
  if (isPause(entry)) {
    const { step, kind, expiresAt } = entry;
    return { ...run, pauses: [...(run.pauses ?? []), { step, kind, expiresAt }] };
  }
  if (entry.kind === 'start' && entry.timeoutMs !== undefined) {
    return { ...run, writing: { step: entry.step, tool: entry.tool, timeoutMs: entry.timeoutMs } };
  }
  if (entry.kind === 'failure') return { ...run, stalls: undefined, pauses: run.pauses?.map(closedBy(entry)) };
  if (entry.kind !== 'result') return run.stalls && entry.kind !== 'start' ? { ...run, stalls: undefined } : run;
  return {
    ...run,
    stalls: undefined,
    writing: run.writing?.step === entry.step ? undefined : run.writing,
    pauses: run.pauses?.map((pause) => (pause.step === entry.step ? { ...pause, done: true } : pause)),
  };
}

/** The run never returns to a stage whose failure it has gone on from, so nobody is asked about its calls any more. */
function closedBy({ step, at }: FailureEntry): (pause: Pause) => Pause {
  return (pause) =>
    pause.step.startsWith(`${step}/`)
      ? { ...pause, done: true, decision: pause.decision ?? { verdict: 'cancelled', at } }
      : pause;
}

export function including(names: readonly string[] = [], name: string): readonly string[] {
  return names.includes(name) ? names : [...names, name];
}

/** A write that was under way when its holder was lost will never get its result. */
function doubtsAfter({ doubts }: SessionRecord, { writing }: Run): SessionRecord['doubts'] {
  return writing ? including(doubts, writing.tool) : doubts;
}

/** Ends an unfinished run, wherever it stands in line. */
export function end(change: Change, runId: string, outcome: Partial<Run>, now: number): Change {
  const { record } = change;
  const run = record.runs.find(({ id }) => id === runId);
  if (!run) return change;
  const started = run.from !== undefined;
  const ended: Run = {
    ...run,
    ...outcome,
    finishedAt: now,
    to: started ? record.length : undefined,
    pauses: run.pauses?.map((pause) => ({ ...pause, decision: pause.decision ?? { verdict: 'cancelled', at: now } })),
    wakeAt: undefined,
    // Only a run that is continued needs to tell its next job from its earlier ones.
    attempts: outcome.resumable ? run.attempts : undefined,
    stalls: undefined,
    elapsedMs: undefined,
    writing: undefined,
  };
  const runs = record.runs.filter((other) => other !== run);
  const wasFirst = record.runs[0] === run;
  const [next] = runs;
  if (wasFirst && next) runs[0] = { ...next, wakeAt: next.background ? now : now + handOverMs };
  const after: SessionRecord = {
    ...record,
    runs,
    latest: started ? ended : record.latest,
    lease: wasFirst ? undefined : record.lease,
    doubts: doubtsAfter(record, run),
    watched: next && record.watched,
  };
  const stored = withDocument({ ...change, record: after, ended: [...change.ended, ended] }, documentNames.run(runId), {
    ...ended,
    id: undefined,
  });
  return started ? stored : withDocument(stored, documentNames.question(runId), null);
}

/** Only while it is the session's latest, since its steps must follow on from its earlier ones. */
export function isResumable({ runs, latest }: SessionRecord, run: Run): boolean {
  return run.resumable === true && runs.length === 0 && latest?.id === run.id;
}

export function resume(change: Change, run: Run): Change {
  const ending = { finishedAt: undefined, to: undefined, error: undefined, cancel: undefined, deferredTo: undefined };
  const error = run.degraded ? 'upstream_unavailable' : run.error?.name;
  const waits = withWait(run, { for: 'retry', from: run.finishedAt, error });
  return withRecord(change, {
    runs: [{ ...run, ...ending, waits, resumable: undefined, degraded: undefined, status: 'queued' }],
  });
}

const cancelMessages = {
  requested: 'The run was cancelled.',
  superseded: 'The run was cancelled by a later message that said supersede.',
  left: 'The run was cancelled because its stream was closed. The same request continues it.',
};

export function cancellation(reason: NonNullable<Run['cancel']>): Partial<Run> {
  const error = { name: 'run_cancelled', message: cancelMessages[reason] } as const;
  return { status: 'cancelled', cancel: reason, resumable: reason === 'left' || undefined, error };
}

/** Ends a run that nobody is running, and asks the holder of the lease to end any other. */
export function cancel(change: Change, runId: string, reason: NonNullable<Run['cancel']>, moment: Moment): Change {
  const [head] = change.record.runs;
  if (head?.id !== runId || !hasLiveLease(change.record, moment)) {
    return end(change, runId, cancellation(reason), moment.now);
  }
  if (head.cancel === reason || head.cancel === 'requested') return change;
  return withRecord(withRun(change, runId, { cancel: reason }), { watched: true });
}

/** Whether a run that was stopped by its pauses can go on. */
export function canContinue(run: Run): boolean {
  return openPauses(run).length === 0 || (run.pauses ?? []).some((pause) => pause.decision && !pause.done);
}
