import { mayUse } from '../../access/principal.js';
import { GatewayError } from '../../core/errors.js';
import { attachmentsOf, resultMessage, textOf, withAttachments } from '../../core/messages.js';
import { callAt } from '../journal/calls.js';
import { type Entry, hasWrites, type QuestionEntry } from '../journal/entries.js';
import { mayUseAll } from './visibility.js';
import {
  type Change,
  documentNames,
  findRun,
  type Moment,
  unchanged,
  withDocument,
  withRecord,
  withRun,
  withTrace,
} from './change.js';
import { openPauses, type Pause, type Run, type SessionRecord } from './record.js';
import { append, cancel, including, isResumable, resume, take } from './turns.js';

const maxWaitingTurns = 16;
const retryWindowMs = 5 * 60_000;
/** A new background run is handed to the job queue at once; the sweeper only makes sure. */
const jobCheckMs = 10_000;

export interface Request {
  readonly tenant: string;
  readonly sessionId: string;
  readonly userId?: string;
  /** The agents that its caller may use. Absent: all. */
  readonly agents?: readonly string[];
  /** The run that it becomes, unless it is a retry or an answer. */
  readonly run: Run;
  readonly question: QuestionEntry;
  /** Its `Idempotency-Key`. `claimedAt` is set when an earlier request had claimed it. */
  readonly key?: { readonly hash: string; readonly claimedAt?: number };
  /** Its client says that it is a retry. */
  readonly repeated?: boolean;
  /** Why no run may be started or continued now. A retry still finds its run. */
  readonly refusal?: GatewayError;
  /** Its attachments have not been received, so it can only be a retry. */
  readonly lacksMedia?: boolean;
  readonly ownWorker?: boolean;
  readonly continues?: string;
}

/** What an `Idempotency-Key` led to. It outlives the key's claim for as long as the session lives. */
type KeyDocument = readonly [runId: string, fingerprint: string];

export interface Admission extends Change {
  readonly runId: string;
  /**
   * `joined`: a retry that only watches. `blocked`: refused because that run waits for approval.
   * `deferred`: a retry that would continue that run, but meets the request's `refusal`.
   */
  readonly as: 'admitted' | 'joined' | 'blocked' | 'deferred';
}

export function keyReused(): GatewayError {
  const message = 'This Idempotency-Key was already used with another body. Use a new key for each new request.';
  return new GatewayError('idempotency_key_reused', message);
}

/** The run that a message was meant to continue is not waiting for one. */
export class NotWaiting extends GatewayError {
  constructor() {
    super('invalid_request', 'That run is not waiting for a message. Send the message to its session instead.');
  }
}

/** The request would be admitted, if it had its attachments. */
export class MediaNeeded extends Error {}

/** Decides what a message is: a retry, the answer to the agent's question, or a new turn. */
export function admit(record: SessionRecord, log: readonly Entry[], request: Request, moment: Moment): Admission {
  const { tenant, sessionId, userId, key, run } = request;
  if (record.id && record.userId !== userId) {
    const message = 'No such session for this user. A session belongs to the user_id that opened it.';
    throw new GatewayError('session_not_found', message);
  }
  const { rehearsal } = request.question;
  if (record.id && !record.rehearsal !== !rehearsal) {
    throw new GatewayError('session_not_found', 'Rehearsals and real turns share no session. Use another session_id.');
  }
  const original = key ? findByKey(record, request, key, moment) : findByFingerprint(record, log, request, moment);
  if (!(original ? mayUse(request, original.agent) : mayUseAll(request, record))) {
    throw new GatewayError('session_not_found', 'No such session for these credentials. Use another session_id.');
  }
  if (original) return retry(record, original, request, moment);

  let change = unchanged(record);
  if (!record.id) change = withRecord(change, { tenant, id: sessionId, userId });
  if (!record.id && rehearsal)
    change = withRecord(change, { rehearsal: true, state: rehearsal.state, versions: rehearsal.versions });
  // A message that brings its own history inherits nothing from an equal one before it.
  const alone = request.question.history !== undefined;
  if (alone && record.state) change = withRecord(change, { state: undefined });
  const [head] = record.runs;
  if (request.continues && (head?.id !== request.continues || head.status !== 'waiting')) throw new NotWaiting();
  if (head?.status === 'waiting' && (alone || run.supersede)) change = cancel(change, head.id, 'superseded', moment);
  else if (head?.status === 'waiting') {
    const open = openPauses(head);
    if (!open[0] || open.some((pause) => pause.kind === 'approval'))
      return { ...change, runId: head.id, as: 'blocked' };
    if (request.refusal) throw request.refusal;
    if (request.lacksMedia) throw new MediaNeeded();
    return admitted(answer(change, log, head, open[0], request, moment), head.id, request);
  }
  return admitted(enqueue(change, request, moment), run.id, request);
}

function findByKey(
  record: SessionRecord,
  { run }: Request,
  { hash, claimedAt = Infinity }: NonNullable<Request['key']>,
  moment: Moment,
): Run | undefined {
  const [runId, fingerprint] = (moment.document(documentNames.key(hash)) as KeyDocument | undefined) ?? [];
  if (runId && fingerprint !== run.fingerprint) throw keyReused();
  if (runId) return findRun(record, runId, moment.document);
  if (claimedAt <= (record.erasedAt ?? 0)) {
    const message = 'The run of this Idempotency-Key was deleted with its session. Use a new key to ask again.';
    throw new GatewayError('run_deleted', message);
  }
  return undefined;
}

/** The safety net for callers that retry without a key. */
function findByFingerprint(
  record: SessionRecord,
  log: readonly Entry[],
  request: Request,
  { now }: Moment,
): Run | undefined {
  const { runs, latest, logStart = 0 } = record;
  const { repeated, question } = request;
  const { fingerprint } = request.run;
  const hasAsked = (run: Run): boolean =>
    !repeated &&
    run.replied === true &&
    run.status === 'waiting' &&
    openPauses(run).every(({ kind }) => kind === 'ask');
  const matches = (run: Run): boolean =>
    // A caller that keeps the history answers a question elsewhere, so the same words here start afresh.
    (run.fingerprint === fingerprint && !(question.history && hasAsked(run))) ||
    // "Yes" to a second question is a new answer, once the caller has seen that question.
    (run.answerFingerprint === fingerprint && !(!repeated && run.replied && openPauses(run).at(0)?.kind === 'ask'));
  const unfinished = runs.find(matches);
  if (unfinished || !latest || !matches(latest) || now - (latest.deferredTo ?? latest.finishedAt ?? 0) >= retryWindowMs)
    return unfinished;
  if (latest.status === 'failed' || latest.resumable) return runs.length === 0 ? latest : undefined;
  if (!latest.replied) return latest;
  // The reply may have been lost on its way, or the first attempt on its. Only a write makes it worth the doubt.
  const steps = repeated ? log.slice(Math.max((latest.from ?? 0) - logStart, 0), (latest.to ?? 0) - logStart) : [];
  return hasWrites(steps) ? latest : undefined;
}

function retry(record: SessionRecord, run: Run, request: Request, moment: Moment): Admission {
  const change = unchanged(record);
  if (!isResumable(record, run)) return { ...change, runId: run.id, as: 'joined' };
  if (request.refusal) {
    const latest = { ...run, deferredTo: moment.now + (request.refusal.retryAfterMs ?? 0) };
    return { ...withRecord(change, { latest }), runId: run.id, as: 'deferred' };
  }
  const { background, replied, trace } = request.run;
  const resumed = resume(change, { ...run, background, replied, ...withTrace(run, trace.traceId) });
  return { ...start(resumed, request, moment), runId: run.id, as: 'admitted' };
}

function enqueue(change: Change, request: Request, moment: Moment): Change {
  const { runs } = change.record;
  if (request.refusal) throw request.refusal;
  if (runs.length > maxWaitingTurns) {
    const message = `This session already has ${maxWaitingTurns} turns waiting. Send this one when they have finished.`;
    throw new GatewayError('session_busy', message, { retryAfterMs: 1000 });
  }
  if (request.lacksMedia) throw new MediaNeeded();
  const { run, question } = request;
  const queued = withRecord(change, { runs: [...runs, run], agents: including(change.record.agents, run.agent) });
  if (runs.length === 0 && !needsJob(request) && moment.offer) return take(queued, moment, question);
  const stored = withDocument(queued, documentNames.question(run.id), question);
  return runs.length === 0 ? start(stored, request, moment) : withRecord(stored, { watched: true });
}

export function needsJob({ run, ownWorker }: Request): boolean {
  return run.background === true && !ownWorker;
}

function start(change: Change, request: Request, moment: Moment): Change {
  const [head] = change.record.runs;
  if (!head || !needsJob(request)) return take(change, moment);
  return withRun(change, head.id, { status: 'queued', background: true, wakeAt: moment.now + jobCheckMs });
}

/** The message becomes the result of the `ask_user` call that waits for it. */
function answer(
  change: Change,
  log: readonly Entry[],
  run: Run,
  pause: Pause,
  request: Request,
  moment: Moment,
): Change {
  const at = moment.now;
  const call = callAt(log, pause.step);
  if (!call) throw new Error(`The journal of run ${run.id} lacks the question at step ${pause.step}.`);
  const result = resultMessage(call.block, call.reply.sender, 'ok', textOf(request.question.message));
  const message = withAttachments({ ...result, metadata: { answer: true } }, attachmentsOf(request.question.message));
  const decision = { verdict: 'answered', at, by: request.userId } as const;
  const answered = withRun(change, run.id, {
    ...withTrace(run, request.run.trace.traceId),
    answerFingerprint: request.run.fingerprint,
    replied: request.run.replied,
    pauses: run.pauses?.map((other) => (other === pause ? { ...pause, decision } : other)),
  });
  return start(append(answered, [{ kind: 'result', step: pause.step, at, message }]), request, moment);
}

function admitted(change: Change, runId: string, { key, run }: Request): Admission {
  if (!key) return { ...change, runId, as: 'admitted' };
  const document: KeyDocument = [runId, run.fingerprint];
  const keyed = withDocument(withRecord(change, { keyed: true }), documentNames.key(key.hash), document);
  return { ...keyed, runId, as: 'admitted' };
}
