import type { Viewer } from '../access/principal.js';
import type { Block, Message } from '../core/messages.js';
import { estimateMessageTokens } from '../core/tokens.js';
import { fitHistory } from '../models/fit-history.js';
import { versionIn } from '../runs/agents/instructions.js';
import { roomOf } from '../runs/agents/summary.js';
import { keyOf, sessionKey } from '../runs/ids.js';
import { historyBefore } from '../runs/journal/history.js';
import { type Page, pageOfIndex, type PageRequest } from '../runs/views/paging.js';
import { type RunFilter, runIdOf, runQuery } from '../runs/commits/run-index.js';
import type { SessionRecord } from '../runs/session/record.js';
import { readRecord, readSession } from '../runs/session/session.js';
import { canSee, sessionNotFound } from '../runs/session/visibility.js';
import { timeOf } from '../runs/views/run.js';
import { masked, type Masked } from './masked.js';
import { addParts, agentParts, historyParts, promptView, type PromptView } from './prompt.js';
import type { Sources } from './timeline.js';

export type SessionView = Masked<
  Record<'session_id' | 'agent' | 'run_id' | 'status' | 'question' | 'updated_at', string> & { user_id: string | null }
>;

export type ContextView = Masked<{
  readonly session_id: string;
  readonly agent: string;
  readonly instructions: string | null;
  readonly summary: string | null;
  readonly state: object;
  readonly messages: Masked<{ role: string; sender: string; content: string; tokens: number }>[];
  readonly prompt: PromptView;
  readonly context_window: number;
}>;

const previewLength = 200;

/** A session stands where its newest run does in the index of runs. */
export function listSessions(
  { store, reader, mask }: Sources,
  viewer: Viewer,
  filter: RunFilter,
  page: PageRequest,
): Promise<Page<SessionView>> {
  const records = new Map<string, Promise<SessionRecord>>();
  return pageOfIndex(store, runQuery(viewer.tenant, { ...filter, userId: viewer.userId }), page, async (entry) => {
    const key = keyOf(entry.member);
    const reading = records.get(key) ?? store.read(key, {}).then(readRecord);
    records.set(key, reading);
    const record = await reading;
    const run = record.runs.at(-1) ?? record.latest;
    if (run?.id !== runIdOf(entry) || !canSee(viewer, record)) return [];
    const view = masked(mask, {
      session_id: record.id,
      user_id: record.userId ?? null,
      agent: run.agent,
      run_id: run.id,
      status: run.status,
      question: await reader.question(run),
      updated_at: timeOf(run.finishedAt ?? run.createdAt),
    });
    return [{ ...view, question: view.question.slice(0, previewLength).toWellFormed() }];
  });
}

/** Without thinking, which few upstreams are sent back. */
function contentOf({ blocks }: Message): string {
  const textOf = (block: Block): string =>
    block.type === 'tool_call' ? `${block.name}(${block.arguments})` : block.type === 'thinking' ? '' : block.text;
  return blocks.map(textOf).filter(Boolean).join('\n');
}

export async function contextOf({ store, mask, current }: Sources, viewer: Viewer, id: string): Promise<ContextView> {
  const key = sessionKey(viewer.tenant, id);
  const session = readSession(key, await store.read(key, { log: true }));
  const { record, log } = session;
  if (!canSee(viewer, record)) throw sessionNotFound();
  const name = (record.runs.at(-1) ?? record.latest)?.agent ?? record.agents?.at(-1) ?? '';
  const { agents } = current();
  const agent = agents.find(name);
  const instructions = agent && (versionIn(session, agent) ?? agent).instructions;
  const summary = log.findLast((entry) => entry.kind === 'summary')?.text;
  const whole = historyBefore(session, {}).messages;
  // The last turn of a prompt is treated as the current one, so an empty question takes that place.
  const next: Message = { role: 'user', sender: 'user', receiver: name, blocks: [] };
  const messages = agent ? fitHistory([...whole, next], roomOf(agent)).slice(0, -1) : whole;
  const fixed = agent ? agentParts(agent, agents, instructions ?? '', record.userId) : {};
  const memory = { instructions: instructions ?? null, summary: summary ?? null, state: record.state ?? {} };
  return {
    ...masked(mask, { session_id: id, agent: name, ...memory }),
    messages: messages.map((message) => {
      const { role, sender } = message;
      return masked(mask, { role, sender, content: contentOf(message), tokens: estimateMessageTokens(message) });
    }),
    prompt: promptView(addParts(fixed, historyParts(messages, summary))),
    context_window: agent?.model.contextWindow ?? 0,
  };
}
