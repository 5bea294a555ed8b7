import { byIdentity } from '../core/by-identity.js';
import { callsOf, type Block, type Message } from '../core/messages.js';
import { estimateTokens } from '../core/tokens.js';
import { tokensOf } from './estimates.js';

type Turn = readonly Message[];

const cutNotice = '\n[The rest was cut to fit the context window.]';
const gapNotice: Block = {
  type: 'context',
  text: '[Messages after this one were left out to fit the context window.]',
};
const shortestCut = 2 * estimateTokens(cutNotice);

/** The same object for every request, so that what is cached of the history after it holds. */
const withGapNotice = byIdentity((first: Message): Message => ({ ...first, blocks: [...first.blocks, gapNotice] }));

function splitTurns(messages: readonly Message[]): Turn[] {
  const turns: Message[][] = [];
  for (const message of messages) {
    // When the gateway asks for a better answer, the question is still the current one.
    if ((message.role === 'user' && message.sender !== 'gateway') || turns.length === 0) turns.push([]);
    turns.at(-1)?.push(message);
  }
  return turns;
}

/** Keeps the start of a text, in whole characters, with the notice inside the allowance. */
function cut(text: string, tokens: number): string {
  const room = new Uint8Array((tokens - estimateTokens(cutNotice)) * 3);
  return text.slice(0, new TextEncoder().encodeInto(text, room).read) + cutNotice;
}

/** Cuts the longest blocks of the given types down to one common length: the greatest at which the turn fits. */
function shorten(turn: Turn, budget: number, types: readonly Block['type'][]): Turn {
  const excess = tokensOf(turn) - budget;
  if (excess <= 0) return turn;
  const sizeOf = (block: Block): number =>
    block.type !== 'tool_call' && types.includes(block.type) ? estimateTokens(block.text) : 0;
  const sizes = turn.flatMap(({ blocks }) => blocks.map(sizeOf)).sort((a, b) => b - a);
  let length = 0;
  let total = 0;
  for (const [position, size] of sizes.entries()) {
    total += size;
    length = Math.max(shortestCut, Math.floor((total - excess) / (position + 1)));
    if (length >= (sizes[position + 1] ?? 0)) break;
  }
  return turn.map((message) => ({
    ...message,
    blocks: message.blocks.map((block) =>
      block.type !== 'tool_call' && sizeOf(block) > length ? { ...block, text: cut(block.text, length) } : block,
    ),
  }));
}

/** Brings a finished turn down to its share, so that it cannot push all the others out. */
function condense(turn: Turn, share: number): Turn {
  const shortened = shorten(turn, share, ['tool_result', 'thinking', 'text']);
  if (tokensOf(shortened) <= share) return shortened;
  const questionAndAnswer = turn.filter((message) => message.role !== 'tool' && callsOf(message).length === 0);
  return shorten(questionAndAnswer, share, ['thinking', 'text']);
}

/** Drops the oldest turns in multiples of a step, so the prompt starts the same way for several turns on end. */
function dropOldest(turns: readonly Turn[], room: number, budget: number): Message[] {
  const all = turns.flat();
  const total = tokensOf(all);
  const [first] = all;
  if (!first || total <= room) return all;

  const noted = [withGapNotice(first)];
  const goal = tokensOf(noted) <= Math.min(budget / 4, room) ? noted : [];
  const excess = total + tokensOf(goal) - room;
  const step = Math.max(1, Math.min(budget / 4, room / 2));
  const target = Math.ceil(excess / step) * step;
  let dropped = 0;
  let start = 0;
  for (const turn of turns) {
    // The latest turn goes only when it must.
    if (dropped >= (turn === turns.at(-1) ? excess : target)) break;
    dropped += tokensOf(turn);
    start++;
  }
  return [...goal, ...turns.slice(start).flat()];
}

/**
 * Shortens a history to `budget` tokens without parting a call from its result. The current turn is always kept, and
 * only its tool results are cut, so the outcome is over budget when that turn alone is.
 */
export function fitHistory(messages: readonly Message[], budget: number): readonly Message[] {
  if (tokensOf(messages) <= budget) return messages;
  const turns = splitTurns(messages);
  const latest = turns.pop() ?? [];
  const earlier = turns.map((turn) => condense(turn, Math.floor(budget / 3)));
  const keptForMemory = Math.min(tokensOf(earlier.flat()), Math.floor(budget / 3));
  const current = shorten(latest, budget - keptForMemory, ['tool_result']);
  return [...dropOldest(earlier, budget - tokensOf(current), budget), ...current];
}
