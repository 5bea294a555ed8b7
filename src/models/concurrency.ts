import { GatewayError } from '../core/errors.js';
import type { Generate } from './call.js';

/** Lets `limit` calls run at once. Up to `maxQueue` more wait in order of arrival; the rest are refused. */
export function withConcurrencyLimit(next: Generate, model: string, limit: number, maxQueue: number): Generate {
  const waiting = new Set<() => void>();
  let running = 0;

  function waitForSlot(signal: AbortSignal): Promise<void> {
    if (waiting.size >= maxQueue) {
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

  return async (call) => {
    call.signal.throwIfAborted();
    if (running < limit) running++;
    else await waitForSlot(call.signal);
    try {
      return await next(call);
    } finally {
      // The slot passes straight to the longest waiter, so that a newcomer cannot take it first.
      const [admit] = waiting;
      if (admit) admit();
      else running--;
    }
  };
}
