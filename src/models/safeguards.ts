import type { ModelSettings } from '../config/model-schema.js';
import type { Logger } from '../core/logger.js';
import type { Operation } from '../core/tracing.js';
import { Breaker } from './breaker.js';
import type { Send, UpstreamCall } from './call.js';
import { ConcurrencyLimit } from './concurrency.js';
import { withRetries } from './retry.js';
import { type Measured, withSpan } from './span.js';

export type Policy = Pick<
  ModelSettings,
  'breaker' | 'retries' | 'max_concurrency' | 'max_queue' | 'price' | 'fallback' | 'tracing'
>;

/** The wrappers of one upstream. All its endpoints share the breaker and the queue. */
export class Safeguards {
  readonly breaker: Breaker;
  readonly queue: ConcurrencyLimit;

  constructor(
    name: string,
    private readonly policy: Policy,
    logger: Logger,
  ) {
    this.breaker = new Breaker(name, policy.breaker, logger);
    this.queue = new ConcurrencyLimit(name, policy.max_concurrency, policy.max_queue);
  }

  /** From the innermost to the outermost: the breaker, the queue, retries, whatever `adjust` adds, and the span. */
  around<Request extends UpstreamCall, Reply extends Measured>(
    attempt: Send<Request, Reply>,
    operation: Operation,
    adjust = (send: Send<Request, Reply>) => send,
  ): Send<Request, Reply> {
    const { retries, price, tracing } = this.policy;
    const guarded = adjust(withRetries(this.queue.guard(this.breaker.guard(attempt)), retries));
    return withSpan(guarded, { ...operation, tracing }, price);
  }

  close(): void {
    this.breaker.close();
  }
}
