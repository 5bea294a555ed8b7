import { type Message, textOf } from '../../core/messages.js';
import { estimateMessageTokens } from '../../core/tokens.js';
import { remembered } from '../../media/notes.js';
import type { Run } from '../session/record.js';
import type { Session } from '../session/session.js';
import { outcomesIn, writesNote } from './calls.js';
import { type Entry, isConversation, latestSummary } from './entries.js';

const maxGoalLength = 2000;

/** Earlier turns as a conversation that any upstream accepts, however those turns ended. */
export interface History {
  readonly messages: readonly Message[];
  readonly tokens: number;
}

const noHistory: History = { messages: [], tokens: 0 };

/** By a run's question, the history before it. The next turn takes it over and adds one turn. */
const known = new WeakMap<Entry, History & { readonly logStart: number }>();

export function historyBefore(session: Session, run: Pick<Run, 'from'>): History {
  const { log, record } = session;
  const { logStart = 0 } = record;
  const end = (run.from ?? record.length) - logStart;
  let start = Math.max(end - 1, 0);
  while (start > 0 && log[start]?.kind !== 'question') start--;
  const previous = log[start];
  const earlier = previous && start < end ? known.get(previous) : undefined;
  const history =
    earlier?.logStart === logStart
      ? extended(earlier, turnMessages(log.slice(start, end)))
      : extended(noHistory, [...openingOf(session), ...turnsOf(log.slice(0, end)).flatMap(turnMessages)]);
  if (previous) known.delete(previous);
  if (log[end]) known.set(log[end], { ...history, logStart });
  return history;
}

function extended({ messages, tokens }: History, more: readonly Message[]): History {
  return {
    messages: messages.concat(more),
    tokens: more.reduce((total, message) => total + estimateMessageTokens(message), tokens),
  };
}

/** The session's first question and the summary of what followed, once those turns are no longer loaded. */
export function openingOf({ goal, log, record }: Session): Message[] {
  if (goal?.kind !== 'question') return [];
  const summary = latestSummary(log);
  if (summary?.messages) return [...summary.messages];
  const question = record.goalWithheld ? '' : textOf(goal.message).slice(0, maxGoalLength);
  const note = summary?.text
    ? `[A summary of the conversation from here on: ${summary.text}]`
    : '[Later messages are left out.]';
  const blocks = [
    { type: 'text', text: question },
    { type: 'context', text: note },
  ] as const;
  return [{ ...goal.message, blocks }];
}

export function turnsOf(entries: readonly Entry[]): Entry[][] {
  const turns: Entry[][] = [];
  for (const entry of entries) {
    if (entry.kind === 'question') turns.push([]);
    turns.at(-1)?.push(entry);
  }
  return turns;
}

/** One run, as later turns see it. */
export function turnMessages(entries: readonly Entry[]): Message[] {
  const [question] = entries;
  const last = entries.at(-1);
  if (question?.kind !== 'question' || !last) return [];
  const noted = (text: string): Message => ({ ...question.message, blocks: [{ type: 'context', text }] });
  // An upstream that refused this turn's text would refuse every later turn that repeats it.
  if (last.kind === 'withheld') {
    const writes = writesNote(entries, () => true);
    return writes ? [noted(`[An earlier turn is left out here. ${writes}]`)] : [];
  }

  const outcomesOf = outcomesIn(entries);
  const messages = [remembered(question.message)];
  let stages = false;
  for (const entry of entries) {
    stages ||= entry.kind === 'input' || entry.kind === 'value';
    if ((entry.kind !== 'reply' && entry.kind !== 'output') || !isConversation(entry)) continue;
    messages.push(entry.message);
    if (entry.kind === 'reply') for (const { message } of outcomesOf(entry)) messages.push(remembered(message));
  }
  const interrupted = stages && messages.at(-1)?.role !== 'assistant';
  const writes = interrupted && writesNote(entries, (step) => step.includes('/'));
  return writes ? [...messages, noted(`[That turn ended without an answer. ${writes}]`)] : messages;
}
