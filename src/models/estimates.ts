import { stringifyJson } from '../core/json.js';
import type { Block, Message } from '../core/messages.js';
import type { ModelRequest } from '../core/model.js';
import { estimateMessageTokens, estimateTokens } from '../core/tokens.js';
import type { ToolSpec } from '../core/tool.js';
import type { Usage } from '../core/usage.js';
import { byIdentity } from './by-identity.js';

const messageTokens = byIdentity((message: Message) => estimateMessageTokens(message));

const toolTokens = byIdentity((tools: readonly ToolSpec[]) =>
  estimateTokens(stringifyJson(tools.map(({ name, description, parameters }) => ({ name, description, parameters })))),
);

export function tokensOf(messages: readonly Message[]): number {
  let tokens = 0;
  for (const message of messages) tokens += messageTokens(message);
  return tokens;
}

/** The part of a prompt that cannot be shortened. */
export function fixedTokens({ instructions, tools }: ModelRequest): number {
  return estimateTokens(instructions) + toolTokens(tools);
}

export function promptTokens(request: ModelRequest): number {
  return fixedTokens(request) + tokensOf(request.messages);
}

export function estimateUsage(request: ModelRequest, blocks: readonly Block[]): Usage {
  return { inputTokens: promptTokens(request), outputTokens: estimateMessageTokens({ blocks }), estimated: true };
}
