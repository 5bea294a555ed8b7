import { errorCodes } from '../core/errors.js';
import { callsOf, resultOf, textOf, type ToolStatus } from '../core/messages.js';
import { addUsage, noUsage, type Usage } from '../core/usage.js';
import { numberedId } from './ids.js';
import { type Entry, isPause } from './journal/entries.js';
import { outcomesOf } from './journal/history.js';
import { type Decision, isFinished, type RunStatus } from './session/record.js';
import type { RunState } from './session/session.js';
import type { Question } from './toolset/ask-user.js';
import { reasoningOf } from './toolset/invoke.js';

/** A run as callers and webhooks see it. */
export interface RunView {
  readonly run_id: string;
  readonly session_id: string;
  readonly user_id: string | null;
  readonly trace_id: string;
  readonly agent: string;
  readonly status: RunStatus;
  readonly content: string | null;
  readonly attachments: readonly object[];
  readonly structured: object | null;
  readonly sources: readonly object[];
  readonly tool_calls: readonly ToolCallView[];
  readonly pending: readonly PauseView[];
  readonly steps: readonly object[];
  readonly metadata: object;
  readonly created_at: string;
  readonly finished_at: string | null;
  readonly error: { readonly code: number; readonly error: string; readonly message: string } | null;
  readonly usage: UsageView;
  readonly degraded: boolean;
}

export interface ToolCallView {
  readonly name: string;
  readonly status: ToolStatus;
}

export interface UsageView {
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly cost: number | null;
  readonly estimated?: boolean;
}

/** An approval, or a question from the agent. */
export interface PauseView {
  readonly id: string;
  readonly kind: 'approval' | 'question';
  readonly status: 'pending' | Decision['verdict'];
  readonly run_id: string;
  readonly session_id: string;
  readonly user_id: string | null;
  readonly agent: string;
  readonly tool: string;
  readonly arguments: object;
  readonly reasoning: string;
  readonly question: string | null;
  readonly options: readonly string[] | null;
  readonly created_at: string;
  readonly expires_at: string;
  readonly decided_at: string | null;
  readonly decided_by: string | null;
  readonly reason: string | null;
}

export function timeOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

export function usageOf(entries: readonly Entry[]): Usage {
  return entries.reduce((total, entry) => (entry.kind === 'reply' ? addUsage(total, entry.usage) : total), noUsage);
}

export function runView(state: RunState): RunView {
  const { record, run, entries } = state;
  const { inputTokens, outputTokens, cost = null, estimated } = usageOf(entries);
  const { error } = run;
  return {
    run_id: run.id,
    session_id: record.id,
    user_id: record.userId ?? null,
    trace_id: run.trace.traceId,
    agent: run.agent,
    status: run.status,
    content: isFinished(run) ? contentOf(entries) : null,
    attachments: [],
    structured: null,
    sources: [],
    tool_calls: toolCallsOf(state),
    pending: pauseViews(state).filter(({ status }) => status === 'pending'),
    steps: [],
    metadata: run.metadata ?? {},
    created_at: timeOf(run.createdAt),
    finished_at: run.finishedAt === undefined ? null : timeOf(run.finishedAt),
    error: error ? { code: errorCodes[error.name], error: error.name, message: error.message } : null,
    usage: { input_tokens: inputTokens, output_tokens: outputTokens, cost, estimated },
    degraded: run.degraded ?? false,
  };
}

/** The answer, or as much of it as a failed run has. */
function contentOf(entries: readonly Entry[]): string | null {
  const last = entries.at(-1);
  const answers = last?.kind === 'fallback' || (last?.kind === 'reply' && callsOf(last.message).length === 0);
  return answers ? textOf(last.message) : null;
}

function toolCallsOf({ run, entries }: RunState): ToolCallView[] {
  const calls: ToolCallView[] = [];
  entries.forEach((entry, index) => {
    if (entry.kind !== 'reply') return;
    for (const { message, stored } of outcomesOf(entries, index, entry)) {
      if (stored || isFinished(run))
        calls.push({ name: message.sender, status: resultOf(message)?.status ?? 'unknown' });
    }
  });
  return calls;
}

/** In the order of `run.pauses`. */
export function pauseViews({ record, run, entries }: RunState): PauseView[] {
  if (!run.pauses) return [];
  return entries.filter(isPause).map((entry, index) => {
    const decision = run.pauses?.[index]?.decision;
    const reply = entries.slice(0, entries.indexOf(entry)).findLast((earlier) => earlier.kind === 'reply');
    const asked = entry.kind === 'ask' ? (entry.arguments as Question) : undefined;
    return {
      id: numberedId(run.id, index),
      kind: asked ? 'question' : 'approval',
      status: decision?.verdict ?? 'pending',
      run_id: run.id,
      session_id: record.id,
      user_id: record.userId ?? null,
      agent: run.agent,
      tool: entry.tool,
      arguments: entry.arguments,
      reasoning: reply ? reasoningOf(reply.message) : '',
      question: asked?.question ?? null,
      options: asked ? (asked.options ?? []) : null,
      created_at: timeOf(entry.at),
      expires_at: timeOf(entry.expiresAt),
      decided_at: decision ? timeOf(decision.at) : null,
      decided_by: decision?.by ?? null,
      reason: decision?.reason ?? null,
    };
  });
}
