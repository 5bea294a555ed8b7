import type { GatewayError } from '../../core/errors.js';
import type { Logger } from '../../core/logger.js';
import { resultOf } from '../../core/messages.js';
import type { Span } from '../../core/tracing.js';
import { type Entry, fellShort, type QuestionEntry, usageOf } from '../journal/entries.js';
import { isFinished, type Run } from '../session/record.js';

export interface Report {
  /** Absent when the lease was lost. */
  readonly run?: Run;
  readonly entries: readonly Entry[];
  readonly error?: GatewayError;
  readonly durationMs: number;
}

/** Ends the run's span and writes its log line. */
export function report(logger: Logger, span: Span, { run, entries, error, durationMs }: Report): void {
  const { tenant, sessionId, runId, agent, rehearsal } = span.scope;
  const status = run?.status ?? 'abandoned';
  const usage = usageOf(entries);
  const degraded = run?.degraded ?? ((status === 'completed' && fellShort(entries)) || undefined);
  const trouble = status === 'failed' || status === 'abandoned' || degraded === true;
  const [question, last] = [entries[0] as QuestionEntry, entries.at(-1)];
  const output = status === 'completed' && last && 'message' in last ? last.message : undefined;
  const failure = trouble ? (error?.error ?? (degraded ? 'degraded' : 'lease_lost')) : undefined;
  const unknown = entries.flatMap((entry) =>
    entry.kind === 'result' && resultOf(entry.message)?.status === 'unknown' ? [entry.message.sender] : [],
  );
  const unknownWrites = run && isFinished(run) ? unknown.length : undefined;
  span.end({ status, usage, error: failure, unknownWrites }, { input: [question.message], output });
  const fields = {
    trace_id: span.traceId,
    run_id: runId,
    tenant,
    session_id: sessionId,
    agent,
    rehearsal,
    status,
    duration_ms: durationMs,
    model_calls: entries.filter((entry) => 'usage' in entry && entry.usage.inputTokens + entry.usage.outputTokens > 0)
      .length,
    tool_calls: entries.filter((entry) => entry.kind === 'start').length,
    unknown_writes: unknown.length > 0 ? unknown : undefined,
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cost: usage.cost,
  };
  if (!trouble) return logger[unknown.length > 0 ? 'warn' : 'info'](fields, 'run finished');
  const level = error?.error === 'internal_error' ? 'error' : 'warn';
  logger[level]({ ...fields, degraded, error: error?.error, err: error }, 'run finished');
}
