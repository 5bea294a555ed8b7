import type { Agents, RunnableAgent } from '../core/agent.js';
import type { Message } from '../core/messages.js';
import { estimateMessageTokens, estimateTokens } from '../core/tokens.js';
import type { Usage } from '../core/usage.js';
import { fixedTokens } from '../models/estimates.js';
import { catalogOf } from '../runs/toolset/catalog.js';

const names = [
  'instructions',
  'tool_definitions',
  'summary',
  'history',
  'passages',
  'tool_results',
  'question',
] as const;

/** Estimates of what a prompt's tokens are spent on. */
export type Parts = Partial<Record<(typeof names)[number], number>>;
export type PromptView = Required<Parts> & { readonly scaled: boolean };

export const totalOf = (parts: Parts): number => names.reduce((total, name) => total + (parts[name] ?? 0), 0);

export function addParts(...all: readonly Parts[]): Parts {
  return Object.fromEntries(names.map((name) => [name, all.reduce((total, parts) => total + (parts[name] ?? 0), 0)]));
}

export function agentParts(agent: RunnableAgent, agents: Agents, instructions: string, userId?: string): Parts {
  const { specs: tools } = catalogOf(agent, agents, { userId });
  return {
    instructions: estimateTokens(instructions),
    tool_definitions: tools.length > 0 ? fixedTokens({ instructions: '', tools }) : 0,
  };
}

/** Of a model's or a tool's message, or of an earlier question. */
export function messageParts(message: Message): Parts {
  return { [message.role === 'tool' ? 'tool_results' : 'history']: estimateMessageTokens(message) };
}

/** The summary, when there is one, is part of the first message. */
export function historyParts(messages: readonly Message[], summary = ''): Parts {
  const tokens = estimateTokens(summary);
  return messages.reduce<Parts>((total, one) => addParts(total, messageParts(one)), {
    summary: tokens,
    history: -tokens,
  });
}

/** With what a model reported, the parts add up to exactly that. */
export function promptView(parts: Parts, usage?: Usage): PromptView {
  const total = totalOf(parts);
  const scaled = usage !== undefined && !usage.estimated && usage.inputTokens > 0 && total > 0;
  const factor = scaled ? usage.inputTokens / total : 1;
  let sum = 0;
  const shares = names.map((name) => {
    const before = Math.round(sum * factor);
    sum += parts[name] ?? 0;
    return [name, Math.round(sum * factor) - before];
  });
  return { ...(Object.fromEntries(shares) as Required<Parts>), scaled };
}
