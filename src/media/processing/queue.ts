import pLimit from 'p-limit';
import { GatewayError } from '../../core/errors.js';

export type Queue = <Result>(work: () => Promise<Result>) => Promise<Result>;

const maxWaitMs = 60_000;

function busy(): GatewayError {
  const message = 'Too much media is waiting to be processed. Try again shortly.';
  return new GatewayError('media_busy', message, { retryAfterMs: 5000, backOff: true });
}

/** Runs `running` jobs at once. A job that finds `waiting` others in line, or waits too long, is refused. */
export function boundedQueue(running: number, waiting: number): Queue {
  const limit = pLimit(running);
  return (work) =>
    new Promise((resolve, reject) => {
      if (limit.activeCount + limit.pendingCount >= running + waiting) throw busy();
      let wanted = true;
      const timer = setTimeout(() => {
        wanted = false;
        reject(busy());
      }, maxWaitMs);
      void limit(async () => {
        clearTimeout(timer);
        if (wanted) await work().then(resolve, reject);
      });
    });
}
