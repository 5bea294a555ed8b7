import { setTimeout as sleep } from 'node:timers/promises';
import { backOffMs, jittered } from '../resilience/waiting.js';
import { isFailure, UpstreamTimeout, type Send, type UpstreamCall } from './call.js';

const backOff = { firstMs: 250, maxMs: 8000 };
const longestPauseMs = 60_000;
const longestPauseBeforeFallbackMs = 2000;

/** How long to wait before the next attempt, or `undefined` when there should be none. */
function pauseAfter(
  error: unknown,
  attempt: number,
  { hasFallback, deadline, signal }: UpstreamCall,
): number | undefined {
  if (signal.aborted || !isFailure(error, 'upstream_unavailable') || error.backOff) return undefined;
  if (hasFallback && error instanceof UpstreamTimeout) return undefined;
  const pause = error.retryAfterMs ?? jittered(backOffMs(attempt, backOff));
  // The attempt after the pause needs time too.
  const affordable = Math.min((deadline - Date.now()) / 2, hasFallback ? longestPauseBeforeFallbackMs : longestPauseMs);
  return pause <= affordable ? pause : undefined;
}

/** Repeats a call that failed for a passing reason. */
export function withRetries<Request extends UpstreamCall, Reply>(
  next: Send<Request, Reply>,
  retries: number,
): Send<Request, Reply> {
  return async (call) => {
    for (let attempt = 0; ; attempt++) {
      try {
        return await next(call);
      } catch (error) {
        const pause = attempt < retries ? pauseAfter(error, attempt, call) : undefined;
        if (pause === undefined) throw error;
        await sleep(pause, undefined, { signal: call.signal });
      }
    }
  };
}
