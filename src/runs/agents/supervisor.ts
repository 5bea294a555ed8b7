import { GatewayError } from '../../core/errors.js';
import type { FailureEntry } from '../journal/entries.js';
import type { Scope } from '../scope.js';
import { checkBudget } from './budget.js';
import { endsAttempt } from './stage.js';

const stepName = /^[\p{L}\p{N}_.:-]{1,128}$/u;

/**
 * Watches over the steps of a `reply()` that we did not write. It cannot swallow a pause or a cancellation, and its
 * attempt is not over until every step that it started has settled.
 */
export class Supervisor {
  private readonly names = new Set<string>();
  private readonly running = new Set<Promise<unknown>>();
  /** Recorded only once `reply()` goes on from them. A failure that ends the run is tried again by a retry. */
  private readonly failures: FailureEntry[] = [];
  private paused = false;
  private closed = false;
  private end?: { resolve(outcome: undefined): void; reject(error: unknown): void };

  /** Rejects when the run is stopped, for code that does not heed its signal. */
  readonly stopped: Promise<never>;
  private abort = (): void => undefined;

  constructor(private readonly scope: Scope) {
    this.stopped = new Promise((_resolve, reject) => (this.abort = () => reject(scope.signal.reason as Error)));
  }

  get alone(): boolean {
    return this.running.size <= 1;
  }

  /** Resolves to nothing once every step that is left waits for a person. */
  async run<Output>(reply: () => Promise<Output>): Promise<Output | undefined> {
    const { signal } = this.scope;
    const { abort } = this;
    signal.throwIfAborted();
    signal.addEventListener('abort', abort);
    let output: Output | undefined;
    try {
      output = await new Promise<Output | undefined>((resolve, reject) => {
        this.end = { resolve, reject };
        Promise.race([reply(), this.stopped]).then(resolve, reject);
      });
    } finally {
      this.closed = true;
      await Promise.allSettled(this.running);
      signal.removeEventListener('abort', abort);
    }
    this.recordFailures();
    checkBudget(this.scope);
    return this.paused ? undefined : output;
  }

  /** `work` resolves to nothing when it waits for a person. The step then never settles. */
  step<Value>(name: string, work: (step: string) => Promise<Value | undefined>): Promise<Value> {
    return new Promise((resolve, reject) => {
      if (this.closed) return;
      const step = this.scope.path + name;
      const running = this.start(name, step, work);
      const fail = (thrown: unknown): void => {
        const error = GatewayError.from(thrown);
        if (endsAttempt(thrown, this.scope)) return this.close(thrown);
        this.failures.push({ kind: 'failure', step, at: Date.now(), error: error.error, reason: error.message });
        reject(error);
      };
      this.running.add(running);
      void running
        .finally(() => this.running.delete(running))
        .then((value) => (value === undefined ? void (this.paused = true) : resolve(value)), fail)
        .then(() => this.paused && setImmediate(() => this.running.size === 0 && this.end?.resolve(undefined)));
    });
  }

  private async start<Value>(name: string, step: string, work: (step: string) => Promise<Value>): Promise<Value> {
    const { attempt, agent } = this.scope;
    const problem = !stepName.test(name)
      ? 'may hold only letters, digits and _ . : -'
      : this.names.has(name) && 'is used twice';
    if (problem) {
      const error = new GatewayError('workflow_failed', `In ${agent.name}, the step name "${name}" ${problem}.`);
      this.close(error);
      throw error;
    }
    this.names.add(name);
    this.recordFailures();
    const failure = attempt.journal.find('failure', step);
    if (failure) throw new GatewayError(failure.error, failure.reason);
    return work(step);
  }

  private close(error: unknown): void {
    this.closed = true;
    this.end?.reject(error);
  }

  private recordFailures(): void {
    const { journal } = this.scope.attempt;
    for (const failure of this.failures.splice(0)) if (!journal.find('failure', failure.step)) journal.add(failure);
  }
}
