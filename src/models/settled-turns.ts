import type { Message } from '../core/messages.js';
import { isEmptyAnswer } from './openai/turns.js';

/** How many messages are left to each request, before the cached start of its history grows. */
const stride = 32;

interface Prefix<Value> {
  readonly messages: readonly Message[];
  readonly value: Value;
}

/** The last message of a turn that ended with an answer. Nothing that follows it changes how the turn is sent. */
function answerBefore(messages: readonly Message[], index: number): Message | undefined {
  const answer = messages[index - 1];
  return messages[index]?.role === 'user' && answer?.role === 'assistant' && !isEmptyAnswer(answer)
    ? answer
    : undefined;
}

/**
 * Splits a history into a value derived from its earlier turns, and the rest. A session brings the same message
 * objects at each turn, so the value is extended and not made again. It goes when the session's messages do.
 * `extend` may use up the earlier value.
 */
export function bySettledTurns<Value>(
  extend: (earlier: Value | undefined, more: readonly Message[]) => Value,
): (messages: readonly Message[]) => { settled?: Value; rest: readonly Message[] } {
  const byLastMessage = new WeakMap<Message, Prefix<Value>>();
  return (messages) => {
    if (messages.length <= stride) return { rest: messages };
    let latest: { readonly end: number; readonly answer: Message } | undefined;
    let prefix: Prefix<Value> | undefined;
    for (let end = messages.length - 1; end > 0 && !prefix; end--) {
      const answer = answerBefore(messages, end);
      if (!answer) continue;
      latest ??= { end, answer };
      const known = byLastMessage.get(answer);
      if (known?.messages.length === end && startsWith(messages, known.messages)) prefix = known;
      if (known && (!prefix || latest.end - end >= stride)) byLastMessage.delete(answer);
    }
    const start = prefix?.messages.length ?? 0;
    if (latest && latest.end - start >= stride) {
      const value = extend(prefix?.value, messages.slice(start, latest.end));
      byLastMessage.set(latest.answer, (prefix = { messages: messages.slice(0, latest.end), value }));
    }
    return { settled: prefix?.value, rest: messages.slice(prefix?.messages.length) };
  };
}

function startsWith(messages: readonly Message[], start: readonly Message[]): boolean {
  // `===` would fetch every message from memory to learn its type. `Object.is` compares the addresses first.
  for (let index = 0; index < start.length; index++) if (!Object.is(messages[index], start[index])) return false;
  return true;
}
