import { Role, roleToJSON, TaskState, taskStateToJSON } from '@a2a-js/sdk';
import { resultOf, textOf } from '../../core/messages.js';
import { digest } from '../../runs/ids.js';
import type { Entry } from '../../runs/journal/entries.js';
import type { RunStatus } from '../../runs/session/record.js';
import type { RunState } from '../../runs/session/session.js';
import { type PauseView, runView, type RunView } from '../../runs/views/run.js';

export type Part = { readonly text: string } | { readonly data: object; readonly mediaType: 'application/json' };
export type Ids = Pick<RunView, 'run_id' | 'session_id'>;

export const states: Record<RunStatus, TaskState> = {
  queued: TaskState.TASK_STATE_SUBMITTED,
  running: TaskState.TASK_STATE_WORKING,
  waiting: TaskState.TASK_STATE_INPUT_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
};

const dataPart = (data: object): Part => ({ data, mediaType: 'application/json' });

function message(run: Ids, name: string | number, role: Role, parts: Part[]): object {
  const ids = { messageId: `${run.run_id}-${name}`, contextId: run.session_id, taskId: run.run_id };
  return { ...ids, role: roleToJSON(role), parts };
}

function wordsFor({ question, options, tool }: PauseView): string {
  if (question === null) return `${tool} waits for an approval.`;
  return options?.length ? `${question} (${options.join(' / ')})` : question;
}

export function timestampOf({ finished_at, pending, created_at }: RunView): string {
  return finished_at ?? pending.at(-1)?.created_at ?? created_at;
}

/** Its message says what the task waits for, or why it failed. */
export function statusOf(run: RunView): object {
  const { status, pending, error } = run;
  const told = (name: string, text: string, data: object): object =>
    message(run, name, Role.ROLE_AGENT, [{ text }, dataPart(data)]);
  let news = error ? told('error', error.message, error) : undefined;
  if (status === 'waiting') {
    const ids = pending.map(({ id }) => id);
    news = told(digest(ids, 8), pending.map(wordsFor).join('\n'), { pending });
  }
  return { state: taskStateToJSON(states[status]), message: news, timestamp: timestampOf(run) };
}

/** A task has one artifact. */
export function artifact(parts: Part[]): object {
  return { artifactId: 'answer', name: 'answer', parts };
}

/** Nothing unless the run completed, so that a cut-off answer is not taken for a whole one. */
export function answerOf({ status, content, structured }: RunView): Part[] | undefined {
  if (status !== 'completed') return undefined;
  return structured ? [{ text: content ?? '' }, dataPart(structured)] : [{ text: content ?? '' }];
}

/** In camel case, as A2A has its names. */
export function metadataOf({ agent, trace_id, tool_calls, attachments, usage, degraded, sources }: RunView): object {
  const used = { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens, cost: usage.cost };
  const made = attachments.map(({ url, name, media_type }) => ({ url, filename: name, mediaType: media_type }));
  const cited = sources.map(({ document_id: documentId, ...source }) => ({ documentId, ...source }));
  return {
    skill: agent,
    traceId: trace_id,
    toolCalls: tool_calls,
    usage: used,
    degraded,
    ...(cited.length > 0 && { sources: cited }),
    ...(made.length > 0 && { attachments: made }),
  };
}

export function taskOf(run: RunView, history?: object[]): Record<string, unknown> {
  const parts = answerOf(run);
  const artifacts = parts && [artifact(parts)];
  return {
    id: run.run_id,
    contextId: run.session_id,
    status: statusOf(run),
    artifacts,
    history,
    metadata: metadataOf(run),
  };
}

function said(entry: Entry): [Role, string] | undefined {
  if (entry.kind === 'question') return [Role.ROLE_USER, textOf(entry.message)];
  if (entry.kind === 'ask') return [Role.ROLE_AGENT, String(entry.arguments.question)];
  const isAnswer = entry.kind === 'result' && entry.message.metadata?.answer === true;
  return isAnswer ? [Role.ROLE_USER, resultOf(entry.message)?.text ?? ''] : undefined;
}

/** With the last messages of its history: the request, and the agent's questions with their answers. */
export function taskWithHistory(state: RunState, length: number): object {
  const run = runView(state);
  if (length === 0) return taskOf(run);
  const history = state.entries.flatMap((entry, index) => {
    const words = said(entry);
    return words ? [message(run, index, words[0], [{ text: words[1] }])] : [];
  });
  return taskOf(run, history.slice(-length));
}
