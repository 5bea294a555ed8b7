import type { Logger } from '../core/logger.js';

const intervalMs = 60_000;

/** For a failure that would otherwise be logged on every turn: one line a minute, counting those since the last. */
export function throttledWarning(logger: Logger, message: string): (error: unknown) => void {
  let quietUntil = 0;
  let count = 0;
  return (err) => {
    count++;
    if (Date.now() < quietUntil) return;
    logger.warn({ err, count }, message);
    quietUntil = Date.now() + intervalMs;
    count = 0;
  };
}
