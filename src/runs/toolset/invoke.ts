import { canonicalJson, parseJson } from '../../core/json.js';
import { callsAt, replyStepOf } from '../../core/loop.js';
import { reasoningOf, resultOf, type ToolCallBlock } from '../../core/messages.js';
import { executeTool } from '../../tools/execute.js';
import { digest } from '../ids.js';
import { pathOf } from '../journal/entries.js';
import { CallMedia } from '../agents/media.js';
import type { Scope } from '../agents/scope.js';
import type { PreparedCall } from './approval.js';
import type { ToolResult } from './outcome.js';
import { CallState } from './session-state.js';

/** Stores that the call starts, then runs it under a span. */
export async function invoke(scope: Scope, call: PreparedCall): Promise<ToolResult> {
  const { agent, signal } = scope;
  const { caller, runId, journal, tenure, logger, maskResult } = scope.attempt;
  const { step, tool, args } = call;
  const timeoutMs = tool.effect === 'write' ? tool.timeoutMs : undefined;
  signal.throwIfAborted();
  if (!journal.find('start', step)) {
    const { name, effect, personal } = tool;
    journal.add({ kind: 'start', step, at: Date.now(), tool: name, effect, timeoutMs, personal });
  }
  await journal.flush();
  if (timeoutMs !== undefined) {
    await tenure.cover(timeoutMs);
    if (signal.aborted) return { status: 'not_run', text: 'Not run: the turn was stopped before this call was sent.' };
  }

  const span = scope.span.child({ kind: 'tool', tool: tool.name, callId: call.block.id });
  const state = new CallState(tenure);
  const media = new CallMedia(scope.attempt);
  const context = {
    ...caller,
    state,
    media,
    agent: agent.name,
    runId,
    reasoning: reasoningOf(call.reply),
    idempotencyKey: `${runId}-${headerSafe(tool.effect === 'read' ? step : firstAttempt(scope, call))}`,
    traceId: span.traceId,
    traceHeaders: span.headers,
    span,
  };
  try {
    let result = await executeTool(tool, args, context, { signal, maxResultBytes: agent.limits.maxToolResultBytes });
    if (maskResult) result = { ...result, text: maskResult(result.text) };
    const { status, cause } = result;
    span.end(
      { status, error: status === 'ok' ? undefined : `tool_${status}` },
      { arguments: args, result: result.text },
    );
    if (status !== 'ok') {
      logger.warn({ trace_id: span.traceId, run_id: runId, tool: tool.name, status, err: cause }, 'tool failed');
    }
    return status === 'ok' ? { ...result, state: state.changes, attachments: media.attached } : result;
  } catch (error) {
    span.end({ error: 'interrupted' });
    throw error;
  }
}

/** A stage's path can be long, and in any script. */
function headerSafe(step: string): string {
  return step.includes('/') ? digest([step]) : step;
}

/** When the model repeats a call that failed or may have, the backend must see the key of the first attempt. */
function firstAttempt({ attempt: { journal } }: Scope, { step, block }: PreparedCall): string {
  const canonical = (call: ToolCallBlock): string => canonicalJson(parseJson(call.arguments));
  let first: string | undefined;
  const reply = replyStepOf(step);
  const path = pathOf(reply);
  const calls = Array.from({ length: Number(reply.slice(path.length)) }, (_, index) =>
    journal.find('reply', `${path}${index + 1}`),
  ).flatMap((entry) => (entry ? callsAt(entry.step, entry.message) : []));
  for (const earlier of calls) {
    if (earlier.step === step) break;
    const result = journal.find('result', earlier.step);
    if (!result || earlier.block.name !== block.name || canonical(earlier.block) !== canonical(block)) continue;
    first = resultOf(result.message)?.status === 'ok' ? undefined : (first ?? earlier.step);
  }
  return first ?? step;
}
