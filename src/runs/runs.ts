import type { Quotas } from '../access/quotas.js';
import type { Agents } from '../core/agent.js';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { Store } from '../store/store.js';
import type { Attendance } from './attendance.js';
import type { Background } from './background.js';
import type { Executor, Started } from './executor.js';
import type { Follower } from './follower.js';
import { digest, keyOf, readNumberedId, sessionKey } from './ids.js';
import { type Query, requestOf } from './query.js';
import type { RunReader } from './reader.js';
import { RunError } from './run-error.js';
import { type Admission, admit, keyReused, needsJob, type Request } from './session/admission.js';
import { type Action, documentNames, findRun, unchanged } from './session/change.js';
import { approvalNotFound, decide, type Ruling } from './session/decisions.js';
import { isFinished, type Run } from './session/record.js';
import { type RunState, stateOf } from './session/session.js';
import { cancel } from './session/turns.js';
import { erase, markReplied } from './session/upkeep.js';
import type { Sessions } from './sessions.js';
import { canSee, canSeeRun, sessionNotFound, type Viewer } from './viewer.js';

const callNameTtlMs = 3_600_000;
const earlyCancellationTtlMs = 30_000;
const cancelled = 'cancelled';

export interface RunServices {
  readonly store: Store;
  readonly sessions: Sessions;
  readonly reader: RunReader;
  readonly executor: Executor;
  readonly follower: Follower;
  readonly background: Background;
  readonly agents: Agents;
  readonly logger: Logger;
  readonly keyTtlMs: number;
  readonly quotas: () => Pick<Quotas, 'refusal'>;
}

/** What callers can do to runs. Every protocol is a thin adapter over this. */
export class Runs {
  /** Once set, no more work is accepted. */
  closed?: GatewayError;

  constructor(private readonly services: RunServices) {}

  /** Resolves when the run has ended or needs a person, or when the caller stops waiting. */
  async ask(query: Query, attendance: Attendance): Promise<RunState> {
    const { agents, background, follower, logger } = this.services;
    const request = requestOf(query, agents, attendance);
    attendance.asked = true;
    const { session, change, execution } = await this.admit(request, attendance);
    const { runId } = change;
    const unfinished = session.record.runs.find(({ id }) => id === runId);
    if (change.as === 'blocked' && unfinished) {
      const message = 'This session waits for an approval. Decide it, or send this message with supersede: true.';
      throw new RunError('approval_pending', message, stateOf(session, unfinished));
    }
    attendance.onAdmitted?.(runId);
    if (change.as === 'joined')
      logger.info({ trace_id: attendance.trace.traceId, run_id: runId }, 'retry joined its run');
    else if (query.background && unfinished) {
      if (unfinished === session.record.runs[0]) await background.schedule(session.record);
      if (attendance.over) return stateOf(session, unfinished);
    } else if (attendance.streams && !request.key) {
      attendance.onLeave = () => void this.requestCancel(runId, 'left').catch(() => undefined);
      if (attendance.left) attendance.onLeave();
    }

    const state = await follower.follow(runId, attendance, { drives: true, execution }).catch((error: unknown) => {
      // The run goes on without this caller, who needs its ids to find it again.
      const known = execution?.tenure.session ?? session;
      const run = known.record.runs.find(({ id }) => id === runId);
      if (!run || !(error instanceof GatewayError) || error.status !== 503) throw error;
      throw new RunError(error.error, error.message, stateOf(known, run));
    });
    attendance.onLeave = undefined;
    if (attendance.left) return state;
    // The stream that this request repeats was closed, which cancelled the run that it had joined.
    if (change.as === 'joined' && state.run.cancel === 'left' && isFinished(state.run) && unfinished)
      return this.ask(query, attendance);
    if (!state.run.replied)
      await this.services.sessions.update(session.key, ({ record }) => markReplied(record, runId, true));
    return state;
  }

  async decide(
    viewer: Viewer,
    approvalId: string,
    decision: Pick<Ruling, 'verdict' | 'reason'>,
    attendance: Attendance,
  ): Promise<RunState> {
    const { executor, follower } = this.services;
    const id = readNumberedId(approvalId);
    if (this.closed) throw this.closed;
    if (!id) throw approvalNotFound();
    const ruling = { ...id, ...decision, by: viewer.actor?.userId, traceId: attendance.trace.traceId };
    const { execution } = await executor.update(
      keyOf(id.runId),
      ({ record }, moment) => {
        const run = findRun(record, id.runId, moment.document);
        if (!run || !canSeeRun(viewer, { record, run })) throw approvalNotFound();
        if (decision.verdict === 'approved' && record.userId !== undefined && record.userId === viewer.cannotApproveFor)
          throw new GatewayError('forbidden', 'A call cannot be approved by the user it is for. Ask another approver.');
        return { ...decide(record, ruling, moment), action: { actor: viewer.actor, traceId: ruling.traceId } };
      },
      attendance,
    );
    return follower.follow(id.runId, attendance, { drives: true, execution });
  }

  /** Shows a run's stored steps to a listener, and waits for the rest. */
  async attach(viewer: Viewer, runId: string, attendance: Attendance): Promise<RunState> {
    await this.services.reader.run(viewer, runId);
    return this.services.follower.follow(runId, attendance, { drives: false });
  }

  /** Resolves once the run has ended, which waits for a write in flight. */
  async cancel(viewer: Viewer, runId: string, attendance: Attendance): Promise<RunState> {
    await this.services.reader.run(viewer, runId);
    const { traceId } = attendance.trace;
    await this.requestCancel(runId, 'requested', { type: 'run.cancel_requested', actor: viewer.actor, traceId, runId });
    return this.services.follower.follow(runId, attendance, { drives: false });
  }

  /** Stops a run as a closed stream does, so that the same request continues it. One that waits for a person stays. */
  async abandon(runId: string): Promise<void> {
    await this.services.sessions.update(keyOf(runId), ({ record }, moment) => {
      const waits = record.runs.some(({ id, status }) => id === runId && status === 'waiting');
      return waits ? unchanged(record) : cancel(unchanged(record), runId, 'left', moment);
    });
  }

  /**
   * For a protocol that cancels by its own name for a call, on any replica. The call comes here with its run and the
   * cancellation without, in either order, and whichever is second abandons the run.
   */
  async meetCancellation(name: readonly (string | undefined)[], runId?: string): Promise<void> {
    const ttlMs = runId ? callNameTtlMs : earlyCancellationTtlMs;
    const other = await this.services.store.claim(digest(['call', ...name], 32), runId ?? cancelled, ttlMs);
    if (runId ? other === cancelled : other && other !== cancelled) await this.abandon(runId ?? other ?? '');
  }

  /** Cancels the session's runs, waits for a write in flight, and removes everything. */
  async deleteSession(viewer: Viewer, sessionId: string, traceId?: string): Promise<void> {
    const { sessions, follower } = this.services;
    const key = sessionKey(viewer.tenant, sessionId);
    for (let first = true; ; first = false) {
      const next = follower.nextChange(key);
      try {
        const { session, change } = await sessions.update(key, ({ record }, moment) => {
          if (canSee(viewer, record)) {
            const erased = erase(record, moment);
            const type = erased.erase ? 'session.deleted' : undefined;
            return { ...erased, action: { type, actor: viewer.actor, traceId } } as const;
          }
          if (first) throw sessionNotFound();
          return unchanged(record);
        });
        if (change.erase === true || !canSee(viewer, session.record)) return;
        if (session.record.runs.length > 0) await next.happened;
      } finally {
        next.stop();
      }
    }
  }

  private async admit(unclaimed: Request, attendance: Attendance): Promise<Started<Admission>> {
    const { executor, background, quotas } = this.services;
    if (this.closed) throw this.closed;
    let request = unclaimed.key ? await this.claim(unclaimed, unclaimed.key.hash) : unclaimed;
    const refusal = (needsJob(request) ? await background.refusal() : undefined) ?? (await quotas().refusal(request));
    if (refusal) request = { ...request, refusal };
    const documents = request.key && [documentNames.key(request.key.hash)];
    const key = keyOf(request.run.id);
    return executor.update(
      key,
      ({ record, log }, moment) => admit(record, log, request, moment),
      attendance,
      documents,
    );
  }

  /** A key belongs to one body, whichever session another body names. */
  private async claim(request: Request, hash: string): Promise<Request> {
    const { fingerprint, createdAt } = request.run;
    const earlier = await this.services.store.claim(hash, `${fingerprint} ${createdAt}`, this.services.keyTtlMs);
    if (earlier === undefined) return request;
    const [claimedFor, claimedAt] = earlier.split(' ');
    if (claimedFor !== fingerprint) throw keyReused();
    return { ...request, key: { hash, claimedAt: Number(claimedAt) } };
  }

  private async requestCancel(runId: string, reason: NonNullable<Run['cancel']>, action?: Action): Promise<void> {
    await this.services.sessions.update(keyOf(runId), ({ record }, moment) =>
      cancel({ ...unchanged(record), action }, runId, reason, moment),
    );
  }
}
