import type { GatewayError } from '../../core/errors.js';
import { PassingMap } from '../../core/passing-map.js';
import { randomHex } from '../../core/random.js';
import type { Attendance } from '../asking/attendance.js';
import { Execution, type ExecutionServices } from './execution.js';
import { type Change, unchanged } from '../session/change.js';
import type { Session } from '../session/session.js';
import type { Transition, Updated } from '../commits/sessions.js';

export interface Started<Result extends Change> extends Updated<Result> {
  /** Present when the transition took the lease. */
  readonly execution?: Execution;
}

/** Runs whatever this replica takes a lease for, and keeps those leases alive. */
export class Executor {
  private readonly executions = new PassingMap<string, Execution>();
  private readonly heartbeat: NodeJS.Timeout;
  private handedOver?: GatewayError;

  constructor(
    private readonly services: ExecutionServices,
    leaseMs: number,
  ) {
    const renew = (): void => {
      for (const execution of this.executions.values()) {
        if (execution.tenure.remainingMs < (leaseMs * 2) / 3) execution.renew();
      }
    };
    this.heartbeat = setInterval(renew, leaseMs / 6).unref();
    services.sessions.onChange((key) => this.check(key));
  }

  get idle(): boolean {
    return this.executions.size === 0;
  }

  get running(): number {
    return this.executions.size;
  }

  /** Even when that lease has lapsed, as after an outage, since its holder is about to renew it. */
  holds({ key, record }: Session): boolean {
    return record.lease !== undefined && this.executions.get(key)?.tenure.token === record.lease.token;
  }

  /** Applies a transition with a lease on offer, and starts the run if the lease was taken. */
  async update<Result extends Change>(
    key: string,
    transition: Transition<Result>,
    attendance?: Attendance,
    documents?: readonly string[],
  ): Promise<Started<Result>> {
    const token = this.handedOver ? undefined : randomHex(16);
    const updated = await this.services.sessions.update(key, transition, { token, documents });
    const { lease, runs } = updated.session.record;
    if (!runs[0] || !lease || lease.token !== token) return updated;

    const execution = new Execution(this.services, updated.session, runs[0], lease.token, attendance);
    this.executions.set(key, execution);
    void execution.outcome.then(() => this.executions.get(key) === execution && this.executions.delete(key));
    if (this.handedOver) execution.handOver(this.handedOver);
    return { ...updated, execution };
  }

  /** Resolves when the attempts now under way have ended. */
  async settled(): Promise<void> {
    await Promise.all(Array.from(this.executions.values(), ({ outcome }) => outcome));
  }

  /** Resolves when every lease is let go, which waits for writes in flight. */
  async handOver(error: GatewayError): Promise<void> {
    this.handedOver = error;
    for (const execution of this.executions.values()) execution.handOver(error);
    while (!this.idle) await this.settled();
    clearInterval(this.heartbeat);
  }

  /** Looks for a cancellation. Should this fail, the next renewal finds it. */
  private check(key: string): void {
    const execution = this.executions.get(key);
    if (!execution) return;
    this.services.sessions
      .update(key, ({ record }) => unchanged(record), { known: execution.tenure.session })
      .then(({ session }) => execution.notice(session.record))
      .catch(() => undefined);
  }
}
