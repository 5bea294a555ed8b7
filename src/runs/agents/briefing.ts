import {
  attachmentsOf,
  type Block,
  type Message,
  resultMessage,
  resultOf,
  textOf,
  withAttachments,
} from '../../core/messages.js';
import { settle } from '../../core/loop.js';
import type { Tool } from '../../core/tool.js';
import type { ResultEntry } from '../journal/entries.js';
import type { Scope } from './scope.js';
import { invoke } from '../toolset/invoke.js';
import { rehearsedLookUp } from '../toolset/rehearsed.js';

const failureAdvice =
  'Nothing was looked up. Do not answer as if it had been: where the answer depends on it, say that you cannot check now.';

/**
 * The message, with what the agent looks up before its first step. Each look-up is stored as a call that no reply
 * made, so a retry sees the same findings and no later turn sees them at all.
 */
export async function briefed(scope: Scope, message: Message): Promise<Message> {
  const { agent, attempt } = scope;
  const tools = agent.briefing?.filter(({ personal }) => !personal || attempt.caller.userId !== undefined) ?? [];
  const results = await settle(tools.map((tool) => lookUp(scope, tool, message)));
  const notes = results.map((result): Block => ({ type: 'context', text: resultOf(result)?.text ?? '' }));
  const made = results.flatMap(attachmentsOf).map((attachment) => ({ ...attachment, made: true }));
  const own = message.blocks.filter(({ type }) => type !== 'attachment');
  return { ...message, blocks: [...own, ...notes, ...attachmentsOf(message), ...made] };
}

async function lookUp(scope: Scope, tool: Tool, message: Message): Promise<Message> {
  const { agent, attempt, path } = scope;
  const { journal } = attempt;
  const step = `${path}0.${tool.name}`;
  const recorded = journal.find('result', step);
  if (recorded) return recorded.message;
  const block = { type: 'tool_call', id: step, name: tool.name, arguments: '{}' } as const;
  const call = { step, block, tool, args: { query: textOf(message) }, reply: { ...message, blocks: [] } };
  const scripted = attempt.rehearsal && rehearsedLookUp(attempt.rehearsal, call);
  const { status, text, attachments, cites, degraded, provenance } = scripted ?? (await invoke(scope, call));
  const failed = status !== 'ok';
  const result = resultMessage(block, agent.name, status, failed ? `[${tool.name}: ${text} ${failureAdvice}]` : text);
  const entry = journal.add<ResultEntry>({
    kind: 'result',
    step,
    at: Date.now(),
    message: withAttachments(result, attachments),
    briefing: true,
    cites,
    provenance,
    degraded: failed || degraded,
  });
  await journal.flush();
  return entry.message;
}
