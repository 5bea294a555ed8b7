import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Message } from 'amqplib';
import type { Viewer } from '../../access/principal.js';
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
import { Lines } from './lines.js';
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
  readonly sender: Viewer;
  readonly trace: TraceContext;
}

function isPassing(error: unknown): error is GatewayError {
  return error instanceof GatewayError && (error.status === 429 || error.status === 503);
}

/** Takes the tasks of one link through to their acknowledgement. */
export class Worker {
  /** Those that it holds. None rejects. */
  readonly tasks = new Set<Promise<void>>();
  private readonly lines = new Lines();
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
      // A session's tasks start one after the other, so a later one cannot overtake one that is being retried.
      // Tenants may use the same id, so only the check of the credentials waits behind another tenant's.
      const inLine = <Result>(tenant: string | null, work: () => Promise<Result>): Promise<Result> =>
        body.session_id === undefined ? work() : this.lines.join(JSON.stringify([tenant, body.session_id]), work);
      const sender = await inLine(null, () => this.identify({ message, body, trace }));
      return await inLine(sender.tenant, () => this.persist({ message, body, sender, trace }));
    } catch (thrown) {
      if (!(thrown instanceof GatewayError)) this.retrying.signal.throwIfAborted();
      return GatewayError.from(thrown);
    }
  }

  private async identify({ message, body, trace }: Omit<Task, 'sender'>): Promise<Viewer> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await senderOf(message, body, this.host);
      } catch (error) {
        if (!isPassing(error)) throw error;
        if (attempt === 0) logRefusal(this.host.logger, 'task', error, { trace_id: trace.traceId });
        await backOff(attempt, this.retrying.signal);
      }
    }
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
        if (!isPassing(error)) throw error;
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

  private async ask({ body, sender, trace }: Task, idempotencyKey: string): Promise<RunView> {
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
