import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../core/logger.js';
import type { Store, Task } from '../../store/store.js';
import type { Background } from './background.js';
import type { Executor } from './executor.js';
import { unchanged } from '../session/change.js';
import { wake } from '../session/upkeep.js';
import { isStoreDown } from '../commits/sessions.js';
import { deliveryTimeoutMs } from '../commits/webhooks.js';

const intervalMs = 500;
const batchSize = 100;
/** A task that was taken falls due again after this long, unless its taker has dealt with it. */
const retakeMs = deliveryTimeoutMs + 2000;
/** After an outage every lease has lapsed. Live holders get this long to renew theirs, and store their results. */
const graceMs = 2500;

/** Does what is due: continues the runs of dead replicas, expires approvals, queues jobs and sends webhooks. */
export class Sweeper {
  private readonly stopped = new AbortController();
  private sweeping?: Promise<void>;

  constructor(
    private readonly store: Store,
    private readonly executor: Executor,
    private readonly background: Background,
    /** Takes a task that has a payload, and returns at once. */
    private readonly perform: (task: Required<Task>) => void,
    private readonly logger: Logger,
  ) {}

  start(): void {
    this.sweeping = this.sweep();
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    await this.sweeping;
  }

  private async sweep(): Promise<void> {
    // Whatever a store of one process holds at start-up was left by a dead one, so nothing is worth waiting for.
    let everything = this.store.exclusive;
    let outage = false;
    while (!this.stopped.signal.aborted) {
      try {
        if (outage) await this.store.ping().then(() => this.pause(graceMs));
        const now = Date.now();
        const [dueBy, limit] = everything ? [Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER] : [now, batchSize];
        const tasks = await this.store.takeTasks(dueBy, now + retakeMs, limit);
        everything = outage = false;
        for (const { id, payload } of tasks) if (payload !== undefined) this.perform({ id, payload });
        await Promise.all(tasks.filter(({ payload }) => payload === undefined).map(({ id }) => this.wake(id)));
        if (tasks.length === batchSize) continue;
      } catch (error) {
        outage = true;
        this.complain(error);
      }
      await this.pause(intervalMs);
    }
  }

  private async wake(id: string): Promise<void> {
    try {
      const { session } = await this.executor.update(id, (due, moment) =>
        this.executor.holds(due) ? unchanged(due.record) : wake(due.record, moment),
      );
      const [head] = session.record.runs;
      if (head?.stalls)
        this.logger.warn({ trace_id: head.trace.traceId, run_id: head.id }, 'continuing a run whose lease lapsed');
      await this.background.schedule(session.record);
    } catch (error) {
      this.complain(error);
    }
  }

  private complain(error: unknown): void {
    if (!isStoreDown(error)) this.logger.error({ err: error }, 'sweep failed');
  }

  private pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.stopped.signal, ref: false }).catch(() => undefined);
  }
}
