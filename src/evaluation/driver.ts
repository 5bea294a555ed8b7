import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { GatewayError } from '../core/errors.js';
import { randomHex } from '../core/random.js';
import { limits } from './limits.js';
import { ended, type EvaluationRecord, positionsOf, type Records, taskOf, type Update } from './records.js';
import { reportOf, type Result } from './report.js';
import type { Services } from './services.js';
import { Trial } from './trial.js';

/** Also how soon a cancellation on another replica is noticed. */
const heartbeatMs = 1000;

/** An evaluation that nobody has run for this long is not taken up again, since its writes would come as a surprise. */
export function unlessStale(record: EvaluationRecord): EvaluationRecord {
  if (record.view.status !== 'running' || Date.now() - record.lease.until < limits.resumeWithinMs) return record;
  const reason = 'Its replica stopped, and no other took over in time.';
  return ended(record, 'interrupted', reason, record.lease.until);
}

/** One replica's time with one evaluation: it takes the lease if that is free, and runs the cases that are left. */
export class Driver {
  /** Never rejects. Whatever is left undone, the evaluation's task brings a replica back to. */
  readonly finished: Promise<void>;
  private readonly token = randomHex(16);
  private readonly controller = new AbortController();
  private readonly inOrder = pLimit(1);

  constructor(
    private readonly services: Services,
    private readonly records: Records,
    private readonly key: string,
  ) {
    setMaxListeners(0, this.controller.signal);
    this.finished = this.drive().catch((error: unknown) => {
      services.logger.warn({ err: error }, 'an evaluation was left for later');
    });
  }

  stop(reason: 'cancelled' | 'left'): void {
    this.controller.abort(reason);
  }

  private async drive(): Promise<void> {
    const { store, leaseMs } = this.services;
    const task = taskOf(this.key);
    const record = await this.records.update(this.key, (stored) => stored && this.take(stored));
    if (record?.view.status !== 'running') return store.finishTask(task.id);
    await store.postponeTask(task, record.lease.until);
    if (record.lease.token !== this.token) return;

    const renew = (): void => {
      if (this.inOrder.activeCount === 0) this.commit((held) => ({ record: held })).catch(() => undefined);
    };
    const heartbeat = setInterval(renew, Math.min(heartbeatMs, leaseMs / 3));
    const failure = await this.runCases(record).finally(() => clearInterval(heartbeat));
    await this.commit((held) => {
      if (!held.outcomes.includes('-')) return { record: ended(held, 'completed') };
      if (failure && failure.status !== 503) return { record: ended(held, 'interrupted', failure.message) };
      return { record: { ...held, lease: { until: Date.now() } } };
    });
  }

  private take(record: EvaluationRecord): Update | undefined {
    const { store, leaseMs } = this.services;
    const { token, until } = record.lease;
    if (record.view.status !== 'running' || (token && until > Date.now() && !store.exclusive)) return undefined;
    const stalls = record.stalls + (token ? 1 : 0);
    if (stalls > limits.stalls)
      return { record: ended(record, 'interrupted', `It lost its replica ${stalls} times without finishing a case.`) };
    return { record: { ...unlessStale(record), stalls, lease: { token: this.token, until: Date.now() + leaseMs } } };
  }

  /** Resolves to the error that stopped it, if any. */
  private async runCases(record: EvaluationRecord): Promise<GatewayError | undefined> {
    const { services, records, key } = this;
    const { signal } = this.controller;
    const cases = await records.cases(key);
    const results = await records.results(key, positionsOf(record));
    let failure: GatewayError | undefined;
    await pLimit(record.concurrency).map(positionsOf(record, '-'), async (position) => {
      const subject = cases[position - 1];
      if (!subject || failure) return;
      try {
        signal.throwIfAborted();
        await this.keep(await new Trial(services, record, subject, position, signal).run(), results);
      } catch (thrown) {
        if (thrown === signal.reason) return;
        failure ??= GatewayError.from(thrown);
        if (failure.status === 500) services.logger.error({ err: thrown }, 'an evaluation failed');
      }
    });
    return failure;
  }

  private keep(result: Result, results: Result[]): Promise<void> {
    const { position, status } = result.view;
    results.push(result);
    return this.commit((held) => {
      const outcomes = held.outcomes.slice(0, position - 1) + status.charAt(0) + held.outcomes.slice(position);
      const stored = results.filter(({ view }) => outcomes[view.position - 1] !== '-');
      const view = { ...held.view, done: stored.length, report: reportOf(stored, held.view.judge) };
      return { record: { ...held, view, outcomes, stalls: 0 }, result };
    });
  }

  /** Renews the lease with the change. Stops this driver instead, when the evaluation is no longer its own. */
  private commit(change: (held: EvaluationRecord) => Update): Promise<void> {
    return this.inOrder(async () => {
      await this.records.update(this.key, (record) => {
        if (record?.view.status === 'running' && record.lease.token === this.token)
          return change({ ...record, lease: { token: this.token, until: Date.now() + this.services.leaseMs } });
        this.stop(!record || record.view.status === 'cancelled' ? 'cancelled' : 'left');
        return undefined;
      });
    });
  }
}
