import { errorCodes } from '../../core/errors.js';
import { callsOf, reasoningOf, resultOf, textOf, type ToolStatus } from '../../core/messages.js';
import type { AgentOutput } from '../../core/turn.js';
import { outputOf } from '../agents/verdict.js';
import { numberedId } from '../ids.js';
import { callAt, outcomesIn } from '../journal/calls.js';
import { fellShort, isConversation, isPause, usageOf } from '../journal/entries.js';
import { type AttachmentView, madeIn } from './attachments.js';
import { type Decision, isFinished, type RunStatus } from '../session/record.js';
import type { RunState } from '../session/session.js';
import { sourcesOf, type SourceView } from './sources.js';
import { stageViews, type StageView, usageView, type UsageView } from './stages.js';
import type { Question } from '../toolset/ask-user.js';

/** A run as callers and webhooks see it. */
export interface RunView {
  readonly run_id: string;
  readonly session_id: string;
  readonly user_id: string | null;
  readonly trace_id: string;
  readonly agent: string;
  readonly status: RunStatus;
  readonly content: string | null;
  readonly attachments: readonly AttachmentView[];
  readonly structured: object | null;
  readonly sources: readonly SourceView[];
  readonly tool_calls: readonly ToolCallView[];
  readonly pending: readonly PauseView[];
  readonly steps: readonly StageView[];
  readonly stop_reason: string | null;
  readonly instructions_version: string | null;
  readonly metadata: object;
  readonly created_at: string;
  readonly finished_at: string | null;
  readonly error: { readonly code: number; readonly error: string; readonly message: string } | null;
  readonly usage: UsageView;
  readonly degraded: boolean;
  /** Only on a run of an evaluation or a re-run. */
  readonly rehearsal?: boolean;
}

export interface ToolCallView {
  readonly name: string;
  readonly status: ToolStatus;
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
  readonly warning: string | null;
  readonly question: string | null;
  readonly options: readonly string[] | null;
  readonly created_at: string;
  readonly expires_at: string;
  readonly decided_at: string | null;
  readonly decided_by: string | null;
  readonly reason: string | null;
}

const repeatWarning =
  'An earlier call of this tool in this session may have taken effect. Check that before approving another.';

export function timeOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

export function runView(state: RunState): RunView {
  const { record, run, entries } = state;
  const answer = isFinished(run) ? answerOf(state) : undefined;
  const version = entries.find((entry) => entry.kind === 'version' && entry.step === '');
  const { error } = run;
  return {
    run_id: run.id,
    session_id: record.id,
    user_id: record.userId ?? null,
    trace_id: run.trace.traceId,
    agent: run.agent,
    status: run.status,
    content: answer?.content ?? null,
    attachments: madeIn(entries, run.id),
    structured: run.status === 'completed' ? (answer?.structured ?? null) : null,
    sources: run.degraded ? [] : sourcesOf(entries),
    tool_calls: toolCallsOf(state),
    pending: pauseViews(state).filter(({ status }) => status === 'pending'),
    steps: stageViews(entries, isFinished(run)),
    stop_reason: answer?.stopReason ?? null,
    instructions_version: version?.kind === 'version' ? version.version : null,
    metadata: run.metadata ?? {},
    created_at: timeOf(run.createdAt),
    finished_at: run.finishedAt === undefined ? null : timeOf(run.finishedAt),
    error: error ? { code: errorCodes[error.name], error: error.name, message: error.message } : null,
    usage: usageView(usageOf(entries)),
    degraded: run.degraded ?? fellShort(entries),
    rehearsal: record.rehearsal,
  };
}

/** The answer, or as much of it as a failed run has. */
function answerOf({ run, entries }: RunState): AgentOutput | undefined {
  const last = entries.at(-1);
  if (!last || !isConversation(last)) return undefined;
  if (last.kind === 'reply') return callsOf(last.message).length === 0 ? outputOf(last) : undefined;
  if (last.kind === 'output') return { ...last, content: textOf(last.message) };
  return last.kind === 'fallback' && run.degraded ? { content: textOf(last.message) } : undefined;
}

function toolCallsOf({ run, entries }: RunState): ToolCallView[] {
  const outcomesOf = outcomesIn(entries);
  return entries
    .flatMap((entry) => (entry.kind === 'reply' ? outcomesOf(entry) : []))
    .filter(({ stored }) => stored || isFinished(run))
    .map(({ message }) => ({ name: message.sender, status: resultOf(message)?.status ?? 'unknown' }));
}

/** In the order of `run.pauses`. */
export function pauseViews({ record, run, entries }: RunState): PauseView[] {
  if (!run.pauses) return [];
  return entries.filter(isPause).map((entry, index) => {
    const decision = run.pauses?.[index]?.decision;
    const reply = callAt(entries, entry.step)?.reply;
    const asked = entry.kind === 'ask' ? (entry.arguments as Question) : undefined;
    return {
      id: numberedId(run.id, index),
      kind: asked ? 'question' : 'approval',
      status: decision?.verdict ?? 'pending',
      run_id: run.id,
      session_id: record.id,
      user_id: record.userId ?? null,
      agent: reply?.sender ?? run.agent,
      tool: entry.tool,
      arguments: entry.arguments,
      reasoning: reply ? reasoningOf(reply) : '',
      warning: entry.doubted ? repeatWarning : null,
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
