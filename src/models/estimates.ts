import { byIdentity } from '../core/by-identity.js';
import { stringifyJson } from '../core/json.js';
import type { Block, Message } from '../core/messages.js';
import type { ModelRequest } from '../core/model.js';
import { estimateMessageTokens, estimateTokens } from '../core/tokens.js';
import type { ToolSpec } from '../core/tool.js';
import type { Usage } from '../core/usage.js';
import { bySettledTurns } from './settled-turns.js';

const messageTokens = byIdentity((message: Message) => estimateMessageTokens(message));

const toolTokens = byIdentity((tools: readonly ToolSpec[]) =>
  estimateTokens(stringifyJson(tools.map(({ name, description, parameters }) => ({ name, description, parameters })))),
);

function sumOf(tokens = 0, messages: readonly Message[]): number {
  for (const message of messages) tokens += messageTokens(message);
  return tokens;
}

const settledTokens = bySettledTurns(sumOf);

export function tokensOf(messages: readonly Message[]): number {
  return sumOf(0, messages);
}

/** Like `tokensOf`, for a request's whole history, most of which the session's last request had too. */
export function historyTokens(messages: readonly Message[]): number {
  const { settled, rest } = settledTokens(messages);
  return sumOf(settled, rest);
}

/** The part of a prompt that cannot be shortened. */
export function fixedTokens({ instructions, tools }: Pick<ModelRequest, 'instructions' | 'tools'>): number {
  return estimateTokens(instructions) + toolTokens(tools);
}

export function promptTokens(request: ModelRequest): number {
  return fixedTokens(request) + historyTokens(request.messages);
}

export function estimateUsage(request: ModelRequest, blocks: readonly Block[]): Usage {
  return { inputTokens: promptTokens(request), outputTokens: estimateMessageTokens({ blocks }), estimated: true };
}
