import { type Call, callsAt } from '../../core/loop.js';
import { type Message, resultMessage, resultOf } from '../../core/messages.js';
import type { Entry, ReplyEntry, StartEntry } from './entries.js';

export interface CallOutcome {
  readonly message: Message;
  /** False when the message only explains why there is no result. */
  readonly stored: boolean;
}

/** The result of each call of the reply at `index`, in the order of the calls. */
export function outcomesOf(entries: readonly Entry[], index: number, reply: ReplyEntry): CallOutcome[] {
  return callsAt(reply.step, reply.message).map((call) => {
    let start: StartEntry | undefined;
    for (let next = index + 1; next < entries.length; next++) {
      const entry = entries[next];
      if (entry?.kind === 'question' || entry?.kind === 'reply') break;
      if (entry?.kind === 'start' && entry.step === call.step) start = entry;
      if (entry?.kind === 'result' && entry.step === call.step) return { message: entry.message, stored: true };
    }
    return { message: missingResult(call, start), stored: false };
  });
}

export function missingResult({ block, reply }: Call, start?: StartEntry): Message {
  if (!start) return resultMessage(block, reply.sender, 'not_run', 'Not run: the turn ended before this call started.');
  if (start.effect === 'read') return resultMessage(block, reply.sender, 'error', 'Interrupted before it answered.');
  const text =
    'Outcome unknown: the call was interrupted and may have taken effect. ' +
    'Do not repeat it without checking, and tell the user.';
  return resultMessage(block, reply.sender, 'unknown', text);
}

/** Earlier turns as a conversation that any upstream accepts, however those turns ended. */
export function historyOf(entries: readonly Entry[]): Message[] {
  const messages: Message[] = [];
  let turnStart = 0;
  entries.forEach((entry, index) => {
    if (entry.kind === 'question') turnStart = messages.push(entry.message) - 1;
    if (entry.kind === 'withheld') messages.push(...withheld(messages.splice(turnStart)));
    if (entry.kind !== 'reply') return;
    messages.push(entry.message);
    for (const { message } of outcomesOf(entries, index, entry)) messages.push(message);
  });
  return messages;
}

/** Leaves out a refused turn's text, but not the fact that its tools ran. */
function withheld([question, ...rest]: readonly Message[]): Message[] {
  const calls = rest.flatMap((message) => {
    const result = resultOf(message);
    return result ? [`${message.sender} (${result.status})`] : [];
  });
  if (!question || calls.length === 0) return [];
  const text = `[An earlier turn is left out here. It called these tools: ${calls.join(', ')}.]`;
  return [{ ...question, blocks: [{ type: 'context', text }] }];
}
