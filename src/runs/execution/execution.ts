import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import { Span, type Tracer } from '../../core/tracing.js';
import { limitTime } from '../agents/deadline.js';
import { runAgent } from '../agents/run-agent.js';
import { recall } from '../agents/summary.js';
import type { Attendance } from '../asking/attendance.js';
import { endingAfter } from './ending.js';
import { messagesOf } from '../journal/guidance.js';
import { type Entry, hasWrites, type QuestionEntry } from '../journal/entries.js';
import { Journal } from '../journal/journal.js';
import { report } from './report.js';
import type { Attempt, Scope } from '../agents/scope.js';
import { advance, type Ending, LeaseLost, release } from '../session/holding.js';
import type { Run, SessionRecord } from '../session/record.js';
import { type RunState, type Session, stateOf } from '../session/session.js';
import { markReplied } from '../session/upkeep.js';
import type { Sessions } from '../commits/sessions.js';
import { Tenure } from './tenure.js';

export interface ExecutionServices {
  readonly sessions: Sessions;
  /** Read once, so that a reload does not change an attempt under way. */
  readonly current: () => Pick<Attempt, 'agents' | 'maskResult' | 'media'>;
  readonly blobs: Attempt['blobs'];
  readonly tracer: Tracer;
  readonly logger: Logger;
  readonly approvalTtlMs: number;
  readonly backgroundWaitMs: number;
}

/** One attempt at a run, from taking its lease to letting go. */
export class Execution {
  readonly tenure: Tenure;
  /** Resolves to nothing when the lease was lost. Never rejects. */
  readonly outcome: Promise<RunState | undefined>;
  private readonly controller = new AbortController();
  private readonly journal: Journal;
  private readonly span: Span;
  private renewing = false;
  private handingOver = false;

  constructor(
    private readonly services: ExecutionServices,
    session: Session,
    private readonly run: Run,
    token: string,
    private readonly attendance?: Attendance,
  ) {
    const { tenant, userId, id: sessionId, rehearsal } = session.record;
    const state = stateOf(session, run);
    const scope = { tenant, userId, sessionId, runId: run.id, agent: run.agent, rehearsal };
    const tracing = services.current().agents.find(run.agent)?.tracing ?? false;
    this.span = new Span(services.tracer, scope, { kind: 'agent', tracing }, attendance?.trace ?? run.trace);
    this.tenure = new Tenure(services.sessions, session, token, this);
    this.journal = new Journal(state.entries, (entries) => this.write(entries));
    attendance?.show(state);
    this.outcome = this.execute();
  }

  /** Stops after any write in flight, and leaves the run to another replica. */
  handOver(error: GatewayError): void {
    this.handingOver = true;
    this.attendance?.dismiss(error);
    this.controller.abort(error);
  }

  /** Also how a holder learns of a cancellation or of a lost lease while the model takes its time. */
  renew(): void {
    if (this.renewing) return;
    this.renewing = true;
    this.tenure.commit([]).then(
      () => (this.renewing = false),
      (error: unknown) => this.controller.abort(error),
    );
  }

  notice({ runs: [head] }: SessionRecord): void {
    if (head?.id === this.run.id && head.cancel) this.controller.abort(new GatewayError('run_cancelled', 'Cancelled.'));
  }

  committed(session: Session): void {
    const [head] = session.record.runs;
    this.notice(session.record);
    if (head?.id === this.run.id && this.attendance?.streams) this.attendance.show(stateOf(session, head), true);
  }

  storeDown(error: GatewayError): boolean {
    this.attendance?.dismiss(error);
    return !this.handingOver;
  }

  private async execute(): Promise<RunState | undefined> {
    const { logger, blobs, approvalTtlMs, backgroundWaitMs } = this.services;
    const { agents, maskResult, media } = this.services.current();
    const { run, journal } = this;
    const agent = agents.find(run.agent);
    let error: GatewayError | undefined;
    let ending: Ending;
    try {
      if (!agent) throw new GatewayError('agent_not_found', `The agent ${run.agent} is no longer configured.`);
      const answered = await this.answer(agent, { agents, maskResult, media, blobs, logger, approvalTtlMs });
      ending = { status: answered ? 'completed' : 'waiting' };
    } catch (thrown) {
      error = GatewayError.from(thrown);
      ending = endingAfter({ error, run, agent, maxWaitMs: backgroundWaitMs }, journal);
    }
    const state = await this.release(ending).catch((thrown: unknown) => {
      error = thrown instanceof LeaseLost ? undefined : GatewayError.from(thrown);
      return undefined;
    });
    report(logger, this.span, { run: state?.run, entries: journal.entries, error, durationMs: this.tenure.elapsedMs });
    return state;
  }

  private async answer(
    agent: RunnableAgent,
    services: Pick<Attempt, 'agents' | 'maskResult' | 'media' | 'blobs' | 'logger' | 'approvalTtlMs'>,
  ): Promise<boolean> {
    const { run, journal, tenure, span, attendance, controller } = this;
    const { message, guidance, history: given, outputSchema, rehearsal } = journal.entries[0] as QuestionEntry;
    const { tenant, userId, sessionId } = span.scope;
    const caller = {
      tenant,
      userId,
      sessionId,
      timeZone: run.timeZone,
      metadata: run.metadata,
      rehearsal: rehearsal && true,
    };
    const background = run.background === true;
    const remainingMs = agent.limits.timeoutMs - tenure.elapsedMs;
    const scope: Scope = {
      attempt: { ...services, runId: run.id, caller, guidance, rehearsal, background, journal, tenure },
      agent,
      path: '',
      depthLeft: agent.limits.maxDepth,
      signal: controller.signal,
      deadline: Date.now() + remainingMs,
      span,
      listen: attendance?.streams ? (name, step) => attendance.listen(name, step) : undefined,
    };
    const stopTimer = limitTime(controller, agent, remainingMs);
    try {
      const history = given
        ? messagesOf(given, agent.name)
        : (rehearsal?.earlier ?? (await recall(scope, run)).messages);
      return (await runAgent(scope, { history, message, outputSchema })) !== undefined;
    } finally {
      stopTimer();
    }
  }

  private async write(entries: readonly Entry[]): Promise<void> {
    const startsWrite = entries.some((entry) => entry.kind === 'start' && entry.effect === 'write');
    await this.tenure.commit(entries, (record, progress, moment) => {
      const change = advance(record, progress, moment);
      return startsWrite && !this.controller.signal.aborted ? { ...change, durable: true } : change;
    });
  }

  private async release(ending: Ending): Promise<RunState | undefined> {
    const { tenure, attendance } = this;
    // This commit can be stored and still end in a 503. The retry must then join the run, not repeat its writes.
    const replies = attendance?.asked === true && !(attendance.keyless && hasWrites(this.journal.entries));
    let run: Run | undefined;
    await this.journal.close(async (entries) => {
      const change = await tenure.commit(entries, (record, progress, moment) =>
        release(record, progress, ending, replies && !attendance.left, moment),
      );
      run = change.ended[0] ?? change.record.runs[0];
    });
    // The caller may have left while that commit was on its way.
    if (run?.replied && attendance?.asked && attendance.left && !this.run.replied) {
      await this.services.sessions.update(tenure.session.key, ({ record }) => markReplied(record, this.run.id, false));
    }
    const state = run && stateOf(tenure.session, run);
    if (state) attendance?.show(state, true);
    return state;
  }
}
