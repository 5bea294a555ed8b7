import { setImmediate as nextTick } from 'node:timers/promises';
import { GatewayError } from '../../core/errors.js';
import type { Scope } from './scope.js';
import { checkBudget, overBudget } from './budget.js';
import { endsAttempt, recordFailure } from './stage.js';

const stepName = /^[\p{L}\p{N}_.:-]{1,128}$/u;
const maxSteps = 10_000;

/** A `reply()` may start a step long before it awaits it. A failure meanwhile must not end the process. */
export function patient<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => undefined);
  return promise;
}

/**
 * Watches over the steps of a `reply()` that we did not write. It cannot swallow a pause or a cancellation, and its
 * attempt is not over until every step that it started has settled.
 */
export class Supervisor {
  /** Rejects when the run is stopped, for code that does not heed its signal. */
  readonly stopped: Promise<never>;
  private readonly names = new Set<string>();
  private readonly running = new Set<Promise<unknown>>();
  /** Recorded only once `reply()` goes on from them. A failure that ends the run is tried again by a retry. */
  private readonly failures = new Map<string, GatewayError>();
  private state: 'open' | 'over' | 'failed' = 'open';
  private paused = false;
  private end?: { resolve(outcome: undefined): void; reject(error: unknown): void };
  private abort = (): void => undefined;

  constructor(private readonly scope: Scope) {
    this.stopped = patient(new Promise((_, reject) => (this.abort = () => reject(scope.signal.reason as Error))));
  }

  get alone(): boolean {
    return this.running.size <= 1;
  }

  /** Resolves to nothing once every step that is left waits for a person. */
  async run<Output>(reply: () => Promise<Output>): Promise<Output | undefined> {
    const { signal } = this.scope;
    signal.throwIfAborted();
    signal.addEventListener('abort', this.abort);
    let output: Output | undefined;
    try {
      output = await new Promise<Output | undefined>((resolve, reject) => {
        this.end = { resolve, reject };
        Promise.race([reply(), this.stopped]).then(resolve, reject);
      });
      this.state = 'over';
    } catch (error) {
      this.state = 'failed';
      throw error;
    } finally {
      await Promise.allSettled(this.running);
      signal.removeEventListener('abort', this.abort);
    }
    signal.throwIfAborted();
    this.recordFailures();
    checkBudget(this.scope);
    return this.paused ? undefined : output;
  }

  /** `work` resolves to nothing when it waits for a person. The step then never settles. */
  step<Value>(name: string, work: (step: string) => Promise<Value | undefined>): Promise<Value> {
    const outcome = new Promise<Value>((resolve, reject) => {
      if (this.state !== 'open') return;
      const refusal = this.refusalOf(name);
      if (refusal) return this.fail(refusal);
      this.names.add(name);
      const step = this.scope.path + name;
      const finished = (value: Value | undefined): void => {
        this.forget(running);
        if (value === undefined) this.paused = true;
        else resolve(value);
      };
      const failed = (thrown: unknown): void => {
        this.forget(running);
        const final = endsAttempt(thrown, this.scope) ? thrown : overBudget(this.scope);
        if (final !== undefined) return this.fail(final);
        const error = GatewayError.from(thrown);
        this.failures.set(step, error);
        reject(error);
      };
      const running = this.start(step, work).then(finished, failed);
      this.running.add(running);
    });
    return patient(outcome);
  }

  private refusalOf(name: string): GatewayError | undefined {
    const where = `In ${this.scope.agent.name}`;
    if (this.names.size >= maxSteps)
      return new GatewayError('workflow_limit', `${where}, a reply has more than ${maxSteps} steps.`);
    if (stepName.test(name) && !this.names.has(name)) return undefined;
    const problem = this.names.has(name) ? 'is used twice' : 'must be 1 to 128 letters, digits and _ . : -';
    return new GatewayError('workflow_failed', `${where}, the step name "${name}" ${problem}.`);
  }

  private async start<Value>(step: string, work: (step: string) => Promise<Value>): Promise<Value | undefined> {
    if (this.failures.size > 0) {
      // A parallel branch may have started this step before the failure has reached the top of `reply()`.
      await nextTick();
      if (this.state === 'failed') return undefined;
      this.recordFailures();
    }
    const failure = this.scope.attempt.journal.find('failure', step);
    if (failure) throw new GatewayError(failure.error, failure.reason);
    return work(step);
  }

  private forget(running: Promise<unknown>): void {
    this.running.delete(running);
    if (this.running.size > 0) return;
    // `reply()` gets the rest of this tick to start the steps that follow.
    setImmediate(() => this.paused && this.running.size === 0 && this.end?.resolve(undefined));
  }

  private fail(error: unknown): void {
    this.state = 'failed';
    this.end?.reject(error);
  }

  private recordFailures(): void {
    for (const [step, error] of this.failures) recordFailure(this.scope, step, error);
    this.failures.clear();
  }
}
