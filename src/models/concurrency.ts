import { GatewayError } from '../core/errors.js';
import type { QueueVitals } from '../resilience/vitals.js';
import type { Send, UpstreamCall } from './call.js';

/** Lets `limit` calls run at once. Up to `maxQueue` more wait in order of arrival; the rest are refused. */
export class ConcurrencyLimit {
  private readonly waiting = new Set<() => void>();
  private running = 0;

  constructor(
    private readonly model: string,
    private readonly limit: number,
    private readonly maxQueue: number,
  ) {}

  get vitals(): QueueVitals {
    return { model: this.model, active: this.running, waiting: this.waiting.size, limit: this.limit };
  }

  guard<Request extends UpstreamCall, Reply>(next: Send<Request, Reply>): Send<Request, Reply> {
    return async (call) => {
      call.signal.throwIfAborted();
      if (this.running < this.limit) this.running++;
      else await this.waitForSlot(call.signal);
      try {
        return await next(call);
      } finally {
        // The slot passes straight to the longest waiter, so that a newcomer cannot take it first.
        const [admit] = this.waiting;
        if (admit) admit();
        else this.running--;
      }
    };
  }

  private waitForSlot(signal: AbortSignal): Promise<void> {
    const { model, waiting } = this;
    if (waiting.size >= this.maxQueue) {
      const message = `Model "${model}" has too many calls waiting. Try again shortly, or raise its max_concurrency.`;
      throw new GatewayError('upstream_busy', message, { retryAfterMs: 1000, backOff: true });
    }
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        waiting.delete(admit);
        signal.removeEventListener('abort', leave);
        resolve();
      };
      const leave = (): void => {
        waiting.delete(admit);
        reject(signal.reason as Error);
      };
      waiting.add(admit);
      signal.addEventListener('abort', leave, { once: true });
    });
  }
}
