import { setTimeout as sleep } from 'node:timers/promises';
import { backOffMs, jittered } from '../../resilience/waiting.js';

const retry = { firstMs: 250, maxMs: 15_000 };

/** Rejects when the signal aborts. Those who were given the same `atLeastMs` do not come back together either. */
export function backOff(attempt: number, signal: AbortSignal, atLeastMs = 0): Promise<void> {
  const delayMs = backOffMs(attempt, retry);
  return sleep(Math.max(0, atLeastMs - delayMs / 2) + jittered(delayMs), undefined, { signal });
}
