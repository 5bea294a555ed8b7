import { setTimeout as sleep } from 'node:timers/promises';
import type { Quotas } from '../../access/quotas.js';
import type { Agents } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import { Intake } from '../../media/intake.js';
import type { MediaService } from '../../media/media-service.js';
import { identify, type Source } from '../../media/sources.js';
import type { Store } from '../../store/store.js';
import type { Attendance } from './attendance.js';
import type { Background } from '../execution/background.js';
import type { Executor, Started } from '../execution/executor.js';
import type { Follower } from './follower.js';
import { keyOf } from '../ids.js';
import { hasWrites } from '../journal/entries.js';
import { admitWithMedia } from './with-media.js';
import { type Query, requestOf } from './query.js';
import { RunError } from './run-error.js';
import { type Admission, admit, keyReused, needsJob, type Request } from '../session/admission.js';
import { documentNames, unchanged } from '../session/change.js';
import { isFinished } from '../session/record.js';
import { type RunState, type Session, stateOf } from '../session/session.js';
import { cancel } from '../session/turns.js';
import { markReplied } from '../session/upkeep.js';
import type { Sessions } from '../commits/sessions.js';

const replyNoteMs = 200;

export interface AskServices {
  readonly store: Store;
  readonly sessions: Sessions;
  readonly executor: Executor;
  readonly follower: Follower;
  readonly background: Background;
  readonly current: () => { readonly agents: Agents; readonly media: MediaService };
  readonly quotas: () => Pick<Quotas, 'refusal'>;
  readonly logger: Logger;
  readonly keyTtlMs: number;
}

/** The way of one query: it is admitted, its caller waits for the run, and the reply is noted for later retries. */
export async function ask(services: AskServices, query: Query, attendance: Attendance): Promise<RunState> {
  const sources = query.attachments?.length
    ? await identify(query.attachments, services.current().media.settings)
    : undefined;
  let request = requestOf(query, services.current().agents, attendance, sources);
  if (request.key && !sources) request = await claim(services, request, request.key.hash);
  // Once for each message, however often it is put to its session. A rehearsal must not use up the rate of real users.
  const refusal =
    (needsJob(request) ? await services.background.refusal() : undefined) ??
    (query.rehearsed ? undefined : await services.quotas().refusal(request));
  return attend(services, refusal ? { ...request, refusal } : request, attendance, sources);
}

async function attend(
  services: AskServices,
  request: Request,
  attendance: Attendance,
  sources?: readonly Source[],
): Promise<RunState> {
  const { sessions, background, follower, logger } = services;
  attendance.asked = true;
  attendance.keyless = !request.key;
  let admission = await admitRequest(services, request, attendance, sources);
  if (attendance.keyless && awaitsNote(admission)) {
    await sleep(replyNoteMs);
    admission = await admitRequest(services, request, attendance, sources);
  }
  const { session, change, execution } = admission;
  const { runId, as } = change;
  const admitted = unfinishedIn(session, runId);
  if (as === 'blocked' && admitted) {
    const message = 'This session waits for an approval. Decide it, or send this message with supersede: true.';
    throw new RunError('approval_pending', message, admitted);
  }
  if (as === 'deferred' && request.refusal && session.record.latest) {
    const { error, message, retryAfterMs } = request.refusal;
    throw new RunError(error, message, stateOf(session, session.record.latest), retryAfterMs);
  }
  attendance.onAdmitted?.(runId);
  if (as === 'joined') {
    logger.info({ trace_id: attendance.trace.traceId, run_id: runId }, 'retry joined its run');
  } else if (request.run.background && admitted) {
    if (admitted.run === session.record.runs[0]) await background.schedule(session.record);
    if (attendance.over) return admitted;
  } else if (attendance.streams && !request.key) {
    attendance.onLeave = () => void abandon(sessions, runId).catch(() => undefined);
    if (attendance.left) attendance.onLeave();
  }

  const state = await follower.follow(runId, attendance, { drives: true, execution }).catch((error: unknown) => {
    // The run goes on without this caller, who needs its ids to find it again.
    const known = unfinishedIn(execution?.tenure.session ?? session, runId);
    throw known && error instanceof GatewayError && error.status === 503
      ? new RunError(error.error, error.message, known)
      : error;
  });
  attendance.onLeave = undefined;
  if (attendance.left) return state;
  // The stream that this request repeats was closed, which cancelled the run that it had joined.
  if (as === 'joined' && admitted && state.run.cancel === 'left' && isFinished(state.run))
    return attend(services, request, attendance, sources);
  if (state.run.replied) return state;
  // The reply goes out even if this fails: it may have been stored, and a retry would then be a new turn.
  const noteReply = (): Promise<unknown> =>
    sessions.update(session.key, ({ record }) => markReplied(record, runId, true)).catch(() => undefined);
  // A crash between the note and the reply would make the retry repeat these writes, so the reply goes first.
  if (attendance.keyless && state.run.status === 'completed' && hasWrites(state.entries))
    setImmediate(() => void noteReply());
  else await noteReply();
  return state;
}

/** Stops a run whose stream was closed, so that the same request continues it. One that waits for a person stays. */
export async function abandon(sessions: Sessions, runId: string): Promise<void> {
  await sessions.update(keyOf(runId), ({ record }, moment) => {
    const waits = record.runs.some(({ id, status }) => id === runId && status === 'waiting');
    return waits ? unchanged(record) : cancel(unchanged(record), runId, 'left', moment);
  });
}

/** The same words as a run whose reply may have gone out a moment ago, with the note of that still on its way. */
function awaitsNote({ change, session }: Started<Admission>): boolean {
  const { latest } = session.record;
  if (change.as !== 'joined' || latest?.id !== change.runId || latest.status !== 'completed' || latest.replied)
    return false;
  return hasWrites(stateOf(session, latest).entries);
}

function unfinishedIn(session: Session, runId: string): RunState | undefined {
  const run = session.record.runs.find(({ id }) => id === runId);
  return run && stateOf(session, run);
}

function admitRequest(
  services: AskServices,
  request: Request,
  attendance: Attendance,
  sources?: readonly Source[],
): Promise<Started<Admission>> {
  const { store, executor } = services;
  const documents = request.key && [documentNames.key(request.key.hash)];
  const key = keyOf(request.run.id);
  const apply = (one: Request): Promise<Started<Admission>> =>
    executor.update(key, ({ record, log }, moment) => admit(record, log, one, moment), attendance, documents);
  if (!sources) return apply(request);
  const { agents, media } = services.current();
  return admitWithMedia(request, sources, {
    agents,
    intake: new Intake(media, store, { tenant: request.tenant, key }),
    claim: (one) => (one.key ? claim(services, one, one.key.hash) : Promise.resolve(one)),
    admit: apply,
  });
}

/** A key belongs to one body, whichever session another body names. */
async function claim({ store, keyTtlMs }: AskServices, request: Request, hash: string): Promise<Request> {
  const { fingerprint, createdAt } = request.run;
  const earlier = await store.claim(hash, `${fingerprint} ${createdAt}`, keyTtlMs);
  if (earlier === undefined) return request;
  const [claimedFor, claimedAt] = earlier.split(' ');
  if (claimedFor !== fingerprint) throw keyReused();
  return { ...request, key: { hash, claimedAt: Number(claimedAt) } };
}
