import { GatewayError } from '../core/errors.js';
import type { Overload } from '../resilience/overload.js';
import { abandon, ask, type AskServices } from './asking/ask.js';
import type { Attendance } from './asking/attendance.js';
import { digest, keyOf, readNumberedId, sessionKey } from './ids.js';
import type { Query } from './asking/query.js';
import type { RunReader } from './views/reader.js';
import { findRun, unchanged } from './session/change.js';
import { approvalNotFound, decide, type Ruling } from './session/decisions.js';
import type { RunState } from './session/session.js';
import { cancel } from './session/turns.js';
import { erase } from './session/upkeep.js';
import { canSee, canSeeRun, sessionNotFound, type Viewer } from './session/visibility.js';

const callNameTtlMs = 3_600_000;
const earlyCancellationTtlMs = 30_000;
const cancelled = 'cancelled';

export interface RunServices extends AskServices {
  readonly reader: RunReader;
  readonly overload: Overload;
}

/** What callers can do to runs. Every protocol is a thin adapter over this. */
export class Runs {
  /** Once set, no more work is accepted. */
  closed?: GatewayError;

  constructor(private readonly services: RunServices) {}

  /** On this replica. */
  get running(): number {
    return this.services.executor.running;
  }

  get overload(): Overload {
    return this.services.overload;
  }

  /** Resolves when the run has ended or needs a person, or when the caller stops waiting. */
  async ask(query: Query, attendance: Attendance): Promise<RunState> {
    if (this.closed) throw this.closed;
    const refusal = query.rehearsed ? undefined : this.overload.refusal();
    if (refusal) throw refusal;
    return ask(this.services, query, attendance);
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
    const action = { type: 'run.cancel_requested', actor: viewer.actor, traceId, runId } as const;
    await this.services.sessions.update(keyOf(runId), ({ record }, moment) =>
      cancel({ ...unchanged(record), action }, runId, 'requested', moment),
    );
    return this.services.follower.follow(runId, attendance, { drives: false });
  }

  /** Stops a run as a closed stream does. */
  abandon(runId: string): Promise<void> {
    return abandon(this.services.sessions, runId);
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
}
