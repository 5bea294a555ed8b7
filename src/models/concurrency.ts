import { GatewayError } from '../core/errors.js';
import type { QueueVitals } from '../resilience/vitals.js';
import type { Send, UpstreamCall } from './call.js';

/** The weight that a call keeps in the estimate after each later one. */
const decay = 0.99;
/** Of its time, how much a run may be expected to need. */
const affordableShare = 0.75;

/**
 * Lets `limit` calls run at once, and the rest wait. The calls of runs that are under way go first, and are never
 * refused. A new run is, when `maxQueue` calls wait or when it would not finish in its time.
 */
export class ConcurrencyLimit {
  private readonly underWay = new Set<() => void>();
  private readonly newcomers = new Set<() => void>();
  private running = 0;
  private recentMs = 0;
  private recentRuns = 0;

  constructor(
    private readonly model: string,
    private readonly limit: number,
    private readonly maxQueue: number,
  ) {}

  get vitals(): QueueVitals {
    return { model: this.model, active: this.running, waiting: this.waiting, limit: this.limit };
  }

  guard<Request extends UpstreamCall, Reply>(next: Send<Request, Reply>): Send<Request, Reply> {
    return async (call) => {
      call.signal.throwIfAborted();
      if (this.running < this.limit) this.running++;
      else await this.waitForSlot(call);
      const startedAt = Date.now();
      try {
        return await next(call);
      } finally {
        this.recentMs = this.recentMs * decay + Date.now() - startedAt;
        this.recentRuns = this.recentRuns * decay + (call.underWay ? 0 : 1);
        // The slot passes straight to a waiter, so that a newcomer cannot take it first.
        const [admit] = this.underWay.size > 0 ? this.underWay : this.newcomers;
        if (admit) admit();
        else this.running--;
      }
    };
  }

  private get waiting(): number {
    return this.underWay.size + this.newcomers.size;
  }

  private hasRoomFor({ deadline }: UpstreamCall): boolean {
    const runMs = this.recentMs / Math.max(this.recentRuns, 1);
    const expectedMs = (this.waiting / this.limit + 1) * runMs;
    return (
      this.waiting < this.maxQueue && (this.waiting === 0 || expectedMs < (deadline - Date.now()) * affordableShare)
    );
  }

  private waitForSlot(call: UpstreamCall): Promise<void> {
    const { signal, underWay } = call;
    if (!underWay && !this.hasRoomFor(call)) {
      const message = `Model "${this.model}" has too many calls waiting. Try again shortly, or raise its max_concurrency.`;
      throw new GatewayError('upstream_busy', message, { retryAfterMs: 1000, backOff: true });
    }
    const line = underWay ? this.underWay : this.newcomers;
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        line.delete(admit);
        signal.removeEventListener('abort', leave);
        resolve();
      };
      const leave = (): void => {
        line.delete(admit);
        reject(signal.reason as Error);
      };
      line.add(admit);
      signal.addEventListener('abort', leave, { once: true });
    });
  }
}
