import { type Call, callsAt, replyStepOf } from '../../core/loop.js';
import { type Message, resultMessage, resultOf } from '../../core/messages.js';
import type { Entry, ReplyEntry, StartEntry } from './entries.js';

export interface CallOutcome {
  readonly start?: StartEntry;
  readonly message: Message;
  /** False when the message only explains why there is no result. */
  readonly stored: boolean;
}

/** Given one run's entries, tells for a reply how each of its calls ended, in the order of the calls. */
export function outcomesIn(entries: readonly Entry[]): (reply: ReplyEntry) => CallOutcome[] {
  const starts = new Map<string, StartEntry>();
  const results = new Map<string, Message>();
  for (const entry of entries) {
    if (entry.kind === 'start') starts.set(entry.step, entry);
    if (entry.kind === 'result') results.set(entry.step, entry.message);
  }
  return (reply) =>
    callsAt(reply.step, reply.message).map((call) => {
      const [start, message] = [starts.get(call.step), results.get(call.step)];
      return { start, message: message ?? missingResult(call, start), stored: message !== undefined };
    });
}

/** The call at a step, from the latest reply that has that step. */
export function callAt(entries: readonly Entry[], step: string): Call | undefined {
  const asking = replyStepOf(step);
  const reply = entries.findLast((entry): entry is ReplyEntry => entry.kind === 'reply' && entry.step === asking);
  return reply && callsAt(asking, reply.message).find((call) => call.step === step);
}

export function missingResult({ block, reply }: Call, start?: StartEntry): Message {
  if (!start) return resultMessage(block, reply.sender, 'not_run', 'Not run: the turn ended before this call started.');
  if (start.effect === 'read') return resultMessage(block, reply.sender, 'error', 'Interrupted before it answered.');
  const text =
    'Outcome unknown: the call was interrupted and may have taken effect. ' +
    'Do not repeat it without checking, and tell the user.';
  return resultMessage(block, reply.sender, 'unknown', text);
}

/** For a model that is not shown these steps themselves: which of them changed something, or may have. */
export function writesNote(entries: readonly Entry[], among: (step: string) => boolean): string | undefined {
  const outcomesOf = outcomesIn(entries);
  const writes = entries
    .flatMap((entry) => (entry.kind === 'reply' && among(entry.step) ? outcomesOf(entry) : []))
    .filter(({ start }) => start && start.effect !== 'read')
    .map(({ message }) => `${message.sender} (${resultOf(message)?.status ?? 'unknown'})`);
  return writes.length > 0 ? `These tools had been called: ${writes.join(', ')}.` : undefined;
}
