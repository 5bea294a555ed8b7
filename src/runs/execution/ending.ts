import type { RunnableAgent } from '../../core/agent.js';
import type { ErrorName, GatewayError } from '../../core/errors.js';
import { hasWrites } from '../journal/entries.js';
import type { Journal } from '../journal/journal.js';
import type { Ending } from '../session/holding.js';
import type { Run } from '../session/record.js';

/** The model cannot be sent this run's text again. */
const refusals = new Set<ErrorName>(['content_filtered', 'context_overflow']);
/** Continuing would hit the same limit. */
const limits = new Set<ErrorName>([
  'step_limit',
  'token_limit',
  'cost_limit',
  'output_limit',
  'tool_error_limit',
  'invalid_output',
  'workflow_limit',
  'workflow_changed',
]);
const outages = new Set<ErrorName>(['upstream_unavailable', 'upstream_busy']);

export interface Failure {
  readonly error: GatewayError;
  readonly run: Run;
  readonly agent?: RunnableAgent;
  /** How long after its submission a background run still waits for an upstream. */
  readonly maxWaitMs: number;
}

/** What becomes of a run whose loop threw. Adds to the journal what later turns must know of it. */
export function endingAfter({ error, run, agent, maxWaitMs }: Failure, journal: Journal): Ending {
  const { error: name, message, retryAfterMs } = error;
  const at = Date.now();
  if (name === 'run_cancelled') return { status: 'cancelled' };
  if (name === 'shutting_down') return { status: 'queued', wakeAt: at };
  if (run.background && error.backOff && at - run.createdAt < maxWaitMs) {
    // Spread out, so that thousands of runs do not all return in the moment that one probe is allowed.
    const wakeAt = at + Math.max(retryAfterMs ?? 0, 500) + Math.round(Math.random() * 1000);
    return { status: 'queued', wakeAt, error: name };
  }
  if (!run.background && outages.has(name) && agent?.fallbackReply !== undefined) {
    const blocks = [{ type: 'text', text: agent.fallbackReply }] as const;
    journal.add({ kind: 'fallback', at, message: { role: 'assistant', sender: agent.name, receiver: 'user', blocks } });
    // The reply invites a retry, which must not make the run's writes a second time.
    return { status: 'completed', degraded: true, resumable: hasWrites(journal.entries) || undefined };
  }
  if (refusals.has(name)) journal.add({ kind: 'withheld', at });
  const final = refusals.has(name) || limits.has(name);
  return { status: 'failed', error: { name, message, retryAfterMs }, resumable: !final || undefined };
}
