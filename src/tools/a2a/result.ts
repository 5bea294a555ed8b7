import { type Message, type Part, type Task, TaskState } from '@a2a-js/sdk';
import { stringifyJson } from '../../core/json.js';
import { inputRequired } from '../../core/tool.js';
import { ObservedFailure, Outage } from '../failures.js';
import { excerpt } from '../result-text.js';

/** The JSON-RPC errors of a request that was not taken: JSON-RPC's four, and A2A's for what an agent does not have. */
const refusalCodes = [-32700, -32600, -32601, -32602, -32001, -32003, -32004, -32005, -32008, -32009];

const endings: Partial<Record<TaskState, string>> = {
  [TaskState.TASK_STATE_FAILED]: 'failed, and may have done a part of the work',
  [TaskState.TASK_STATE_CANCELED]: 'was cancelled, and may have done a part of the work',
  [TaskState.TASK_STATE_REJECTED]: 'refused the task',
  [TaskState.TASK_STATE_AUTH_REQUIRED]: 'needs credentials that this tool cannot give',
};

function render({ content, filename, mediaType }: Part): string {
  if (content?.$case === 'text') return content.value;
  if (content?.$case === 'data') return stringifyJson(content.value);
  if (content?.$case === 'url') return `[A link to the file ${filename}: ${content.value}]`;
  return `[The agent also returned a file (${mediaType || 'of no type'}), which cannot be shown.]`;
}

const wordsOf = (parts: readonly Part[] = []): string => parts.map(render).join('\n');

export function isUnderWay(reply: Message | Task): reply is Task {
  const state = 'parts' in reply ? undefined : reply.status?.state;
  return state === TaskState.TASK_STATE_SUBMITTED || state === TaskState.TASK_STATE_WORKING;
}

export function isAsking(reply: Message | Task): reply is Task {
  return !('parts' in reply) && reply.status?.state === TaskState.TASK_STATE_INPUT_REQUIRED;
}

/** What the model reads. Throws for a task that ended without an answer. */
export function readResult(reply: Message | Task): string {
  if ('parts' in reply) return wordsOf(reply.parts);
  const { state = TaskState.UNRECOGNIZED, message } = reply.status ?? {};
  const said = wordsOf(message?.parts);
  const made = wordsOf(reply.artifacts.flatMap(({ parts }) => parts));
  if (state === TaskState.TASK_STATE_COMPLETED) return made || said;
  if (state === TaskState.TASK_STATE_INPUT_REQUIRED) {
    const next = 'Call this tool again with the answer and is_answer: true. Ask the user first if you do not know it.';
    return stringifyJson({ status: inputRequired, next, question: said, so_far: made || undefined });
  }
  const ending = endings[state];
  if (!ending) throw new Error('The task is in no known state');
  const cause = new Error(`The A2A task ended as ${TaskState[state]}`);
  throw new ObservedFailure(`The agent ${ending}${said ? `: ${excerpt(said)}` : '.'}`, { cause });
}

/** The SDK's messages quote what the agent sent, so the log gets only codes. */
export function sendFailure(error: unknown): ObservedFailure {
  if (error instanceof ObservedFailure) return error;
  const { envelopeCode: code, message } = error as Error & { envelopeCode?: unknown };
  if (typeof code !== 'number') {
    const cause = new Error('The A2A agent sent a malformed or overlong reply');
    return new ObservedFailure("The agent's reply cannot be read.", { outcomeUnknown: true, cause });
  }
  const cause = new Error(`The A2A agent answered with error ${code}`);
  return refusalCodes.includes(code)
    ? new ObservedFailure(`The agent refused the message: ${excerpt(message)}`, { cause })
    : new Outage(`The agent failed with error ${code}.`, { outcomeUnknown: true, cause });
}

/** The agent has the task, whatever went wrong in asking after it. */
export function pollFailure(error: unknown): never {
  const { cause } = sendFailure(error);
  throw new Outage('The agent took the task, and then could not be asked about it.', { outcomeUnknown: true, cause });
}
