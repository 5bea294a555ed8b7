import type { ErrorName } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { textOf } from '../../core/messages.js';
import { isConversation } from '../../runs/journal/entries.js';
import { RunError } from '../../runs/asking/run-error.js';
import type { RunState } from '../../runs/session/session.js';
import { runView, type RunView } from '../../runs/views/run.js';
import { delayOf, questionOf } from '../outcome.js';

type FinishReason = 'stop' | 'length' | 'content_filter';

/** What OpenAI's protocol can say of a run as an assistant's message. */
export interface Answer {
  readonly content: string;
  readonly finish: FinishReason;
  readonly run: RunView;
}

const finishes: Partial<Record<ErrorName, FinishReason>> = {
  output_limit: 'length',
  content_filtered: 'content_filter',
};

/** Throws for any other run, so that it cannot be taken for an answer. `asJson`: the request named a format. */
export function answerOf(state: RunState, asJson: boolean): Answer {
  const { error } = state.run;
  const finish = error && finishes[error.name];
  if (error && !finish) throw new RunError(error.name, error.message, state);
  const run = runView(state);
  if (finish) return { content: run.content ?? '', finish, run };
  if (run.status === 'completed') {
    if (asJson && run.structured) return { content: stringifyJson(run.structured), finish: 'stop', run };
    if (!(asJson && state.run.degraded)) return { content: run.content ?? '', finish: 'stop', run };
    throw new RunError(
      'upstream_unavailable',
      "The model is unavailable, and the agent's fallback is not JSON.",
      state,
    );
  }
  const question = questionOf(run);
  if (question === undefined) throw new RunError('approval_pending', delayOf(run), state);
  return { content: question, finish: 'stop', run };
}

export function usageOf({ usage }: RunView): object {
  const { input_tokens: input, output_tokens: output } = usage;
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
}

/** What OpenAI's shape has no place for. Clients pass over fields that they do not know. */
export function extensionOf({ run_id, status, degraded, tool_calls, attachments, sources }: RunView): object {
  return {
    run_id,
    status,
    degraded,
    tool_calls,
    attachments: attachments.length > 0 ? attachments : undefined,
    sources: sources.length > 0 ? sources : undefined,
  };
}

export function headOf(runId: string, model: string, object: string): object {
  return { id: `chatcmpl-${runId}`, object, created: Math.floor(Date.now() / 1000), model };
}

export function completionOf({ content, finish, run }: Answer, { entries }: RunState): object {
  let reasoning = '';
  for (const entry of entries) {
    if (entry.kind === 'reply' && isConversation(entry)) reasoning += textOf(entry.message, 'thinking');
  }
  const message = { role: 'assistant', content, refusal: null, reasoning_content: reasoning || undefined };
  return {
    ...headOf(run.run_id, run.agent, 'chat.completion'),
    choices: [{ index: 0, message, logprobs: null, finish_reason: finish }],
    usage: usageOf(run),
    agent_gateway: extensionOf(run),
  };
}
