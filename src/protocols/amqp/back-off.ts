import { setTimeout as sleep } from 'node:timers/promises';

const firstDelayMs = 250;
const maxDelayMs = 15_000;

/** Waits longer after each attempt, and not the same for all who wait. Rejects when the signal aborts. */
export function backOff(attempt: number, signal: AbortSignal, atLeastMs = 0): Promise<void> {
  const delayMs = Math.min(firstDelayMs * 2 ** attempt, maxDelayMs);
  return sleep(Math.max(atLeastMs, delayMs / 2) + (Math.random() * delayMs) / 2, undefined, { signal });
}
