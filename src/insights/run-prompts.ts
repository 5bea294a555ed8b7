import type { Agents } from '../core/agent.js';
import type { Message } from '../core/messages.js';
import { estimateMessageTokens } from '../core/tokens.js';
import { guidedInstructions, messagesOf } from '../runs/journal/guidance.js';
import { keyOf } from '../runs/ids.js';
import { readEntry } from '../runs/journal/codec.js';
import { type Entry, pathOf, type QuestionEntry, type SummaryEntry } from '../runs/journal/entries.js';
import { historyBefore } from '../runs/journal/history.js';
import type { RunState } from '../runs/session/session.js';
import type { Store } from '../store/store.js';
import {
  addParts,
  agentParts,
  historyParts,
  messageParts,
  type Parts,
  promptView,
  type PromptView,
  totalOf,
} from './prompt.js';

const entriesPerRead = 200;
/** As the length of its JSON. It is what a turn loads for a window of 128,000 tokens. */
const maxHistorySize = 2_000_000;

/** The earlier turns as this run was sent them: from the summary that it had, and no later one. */
export async function historyOf(store: Store, { record, run, entries }: RunState): Promise<Parts> {
  const [question] = entries;
  if (question?.kind !== 'question') return {};
  const given = question.history ? messagesOf(question.history, run.agent) : question.rehearsal?.earlier;
  if (given) return historyParts(given);
  const key = keyOf(run.id);
  let log = [...entries];
  let [start, size] = [run.from ?? 0, 0];
  const summary = (): SummaryEntry | undefined => log.findLast((entry) => entry.kind === 'summary');
  while (start > (summary()?.upTo ?? 0) && size < maxHistorySize) {
    const texts = await store.readLog(key, Math.max(start - entriesPerRead, 0), start);
    if (texts.length === 0) return {};
    log = [...texts.map(readEntry), ...log];
    start -= texts.length;
    size += texts.reduce((total, { length }) => total + length, 0);
  }
  const { upTo = 0, text } = summary() ?? {};
  const logStart = Math.max(start, upTo);
  const [goal] = logStart > 0 ? (await store.readLog(key, 0, 1)).map(readEntry) : [];
  const session = { key, version: '', record: { ...record, logStart }, log: log.slice(logStart - start), goal, size };
  return historyParts(historyBefore(session, run).messages, text);
}

interface Conversation {
  readonly agent: string;
  /** The agent that a model calls as a tool is sent no earlier turns. */
  readonly delegated: boolean;
  version?: string;
  parts: Parts;
}

/** What each model call's prompt was spent on. Instructions and tools are not stored, so they are today's. */
export function promptsOf({ record, run, entries }: RunState, history: Parts, agents: Agents): Map<Entry, PromptView> {
  const prompts = new Map<Entry, PromptView>();
  const conversations = new Map<string, Conversation>();
  const started = new Set<string>();
  const { guidance = {} } = (entries[0] ?? {}) as Partial<QuestionEntry>;
  const open = (path: string, agent: string, message: Message, delegated: boolean): unknown =>
    conversations.set(path, { agent, delegated, parts: { question: estimateMessageTokens(message) } });

  for (const entry of entries) {
    if (entry.kind === 'question') open('', run.agent, entry.message, false);
    if (!('step' in entry)) continue;
    const conversation = conversations.get(pathOf(entry.step));
    if (!conversation) continue;
    if (entry.kind === 'start') started.add(entry.step);
    if (entry.kind === 'version') conversation.version = entry.version;
    if (entry.kind === 'input')
      open(`${entry.step}/`, entry.message.receiver, entry.message, conversation.delegated || started.has(entry.step));
    if (entry.kind === 'reply' || entry.kind === 'draft') {
      const agent = agents.find(conversation.agent);
      const { instructions = '' } = agent?.versions.find(({ name }) => name === conversation.version) ?? agent ?? {};
      const fixed =
        agent && !agent.custom && agentParts(agent, agents, guidedInstructions(instructions, guidance), record.userId);
      const alone = addParts(conversation.parts, fixed || {});
      const whole = conversation.delegated ? alone : addParts(alone, history);
      // A stage can be asked without the earlier turns, which only the size of its prompt tells.
      const distance = (parts: Parts): number => Math.abs(totalOf(parts) - entry.usage.inputTokens);
      const parts = entry.step.includes('/') && distance(alone) < distance(whole) ? alone : whole;
      const unknown = fixed ? 0 : Math.max(entry.usage.inputTokens - totalOf(parts), 0);
      prompts.set(entry, promptView(addParts(parts, { instructions: unknown }), entry.usage));
    }
    if (entry.kind !== 'reply' && entry.kind !== 'result') continue;
    const found = entry.kind === 'result' && (entry.cites ?? entry.briefing);
    const added = found ? { passages: estimateMessageTokens(entry.message) } : messageParts(entry.message);
    conversation.parts = addParts(conversation.parts, added);
  }
  return prompts;
}
