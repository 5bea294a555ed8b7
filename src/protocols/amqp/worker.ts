import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Message } from 'amqplib';
import { queryOf } from '../../api/dto/query.js';
import type { QueryDto } from '../../api/dto/requests.js';
import { logRefusal } from '../../api/refusal-log.js';
import { GatewayError } from '../../core/errors.js';
import type { TraceContext } from '../../core/tracing.js';
import { readTraceContext } from '../../observability/index.js';
import { Attendance } from '../../runs/asking/attendance.js';
import { replyOf, RunError } from '../../runs/asking/run-error.js';
import { isFinished } from '../../runs/session/record.js';
import type { RunView } from '../../runs/views/run.js';
import { backOff } from './back-off.js';
import type { Host } from './host.js';
import type { Link } from './link.js';
import { Outbox } from './outbox.js';
import { derivedKey, givenKey } from './task-key.js';
import { bodyOf, headerOf, senderOf } from './task.js';

/** A task that must wait longer goes back to the broker, so that one spent budget does not stall the whole queue. */
const maxHoldMs = 60_000;
/** How often a run is continued after its upstream failed. Once the breaker is open, the run waits by itself. */
const maxContinuations = 3;

interface Task {
  readonly message: Message;
  readonly body: QueryDto;
  readonly trace: TraceContext;
}

const isPassing = ({ status }: GatewayError): boolean => status === 429 || status === 503;

/** Takes the tasks of one link through to their acknowledgement. */
export class Worker {
  /** Those that it holds. None rejects. */
  readonly tasks = new Set<Promise<void>>();
  /** By session, the last task in its line. */
  private readonly lines = new Map<string, Promise<unknown>>();
  private readonly waiting = new Set<Attendance>();
  private readonly outbox: Outbox;
  private readonly retrying = new AbortController();

  constructor(
    private readonly link: Link,
    private readonly host: Host,
    private readonly complain: (error: unknown) => void,
  ) {
    this.outbox = new Outbox(link, host.settings, complain);
    setMaxListeners(0, link.ended, this.retrying.signal);
    link.ended.addEventListener('abort', () => {
      this.stop();
      // The runs go on, and the redelivered tasks join them.
      for (const attendance of this.waiting) attendance.leave();
    });
  }

  take(message: Message): void {
    const task: Promise<void> = this.handle(message)
      .catch((error: unknown) => {
        if (!this.retrying.signal.aborted) this.complain(error);
      })
      .finally(() => this.tasks.delete(task));
    this.tasks.add(task);
  }

  /** Answers the tasks that are running, and leaves the others to the broker. */
  stop(): void {
    this.retrying.abort();
  }

  private async handle(message: Message): Promise<void> {
    const trace = readTraceContext(headerOf(message, 'traceparent'), headerOf(message, 'tracestate'));
    const outcome = await this.outcomeOf(message, trace);
    if (outcome instanceof GatewayError && !(outcome instanceof RunError)) {
      logRefusal(this.host.logger, 'task', outcome, { trace_id: trace.traceId });
      await this.outbox.deadLetter(message, trace, outcome);
    }
    if (outcome !== 'postponed') await this.outbox.answer(message, trace, outcome);
    this.link.acknowledge(message);
  }

  /** Rejects when the task is left to the broker. */
  private async outcomeOf(message: Message, trace: TraceContext): Promise<RunView | GatewayError | 'postponed'> {
    try {
      const body = bodyOf(message);
      return await this.inLine(body.session_id, () => this.persist({ message, body, trace }));
    } catch (thrown) {
      if (!(thrown instanceof GatewayError)) this.retrying.signal.throwIfAborted();
      return GatewayError.from(thrown);
    }
  }

  /** A session's tasks start one after the other, so a later one cannot overtake one that is being retried. */
  private inLine<Result>(sessionId: string | undefined, work: () => Promise<Result>): Promise<Result> {
    if (sessionId === undefined) return work();
    const turn = this.lines.get(sessionId)?.then(work, work) ?? work();
    const leave = (): boolean => this.lines.get(sessionId) === turn && this.lines.delete(sessionId);
    this.lines.set(sessionId, turn);
    turn.then(leave, leave);
    return turn;
  }

  /** Asks until the failure, if any, is not a passing one. */
  private async persist(task: Task): Promise<RunView | 'postponed'> {
    const { message, trace } = task;
    const { signal } = this.retrying;
    const fresh = randomUUID();
    let key = givenKey(message);
    for (let attempt = 0, continuations = 0; ; attempt++) {
      signal.throwIfAborted();
      try {
        key ??= await derivedKey(message, fresh, this.host);
        return await this.ask(task, key);
      } catch (error) {
        if (!(error instanceof GatewayError) || !isPassing(error)) throw error;
        const failed = error instanceof RunError && isFinished(error.run);
        if (failed && (error.status !== 503 || ++continuations > maxContinuations)) throw error;
        if (attempt === 0)
          this.host.logger.info({ trace_id: trace.traceId, error: error.error }, 'task will be retried');
        const { retryAfterMs = 0 } = error;
        const isLong = error.status === 429 && retryAfterMs > maxHoldMs;
        if (isLong && key && (await this.outbox.postpone(message, key, retryAfterMs))) return 'postponed';
        await backOff(attempt, signal, Math.min(retryAfterMs, maxHoldMs));
      }
    }
  }

  private async ask({ message, body, trace }: Task, idempotencyKey: string): Promise<RunView> {
    const sender = await senderOf(message, body, this.host);
    // The prefetch bounds only the runs that are waited for. Any other takes its turn among the background runs.
    const query = queryOf(sender, body, {
      idempotencyKey,
      background: true,
      ownWorker: body.wait_seconds === undefined,
    });
    const attendance = new Attendance({ trace, waitMs: (body.wait_seconds ?? Infinity) * 1000 });
    this.link.ended.throwIfAborted();
    this.waiting.add(attendance);
    try {
      return replyOf(await this.host.runs.ask(query, attendance));
    } finally {
      this.waiting.delete(attendance);
      this.link.ended.throwIfAborted();
    }
  }
}
