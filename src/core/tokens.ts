import type { Message } from './messages.js';

const tokensPerBlock = 4;

/**
 * A cheap estimate that errs high: a token for every three bytes of UTF-8. That is about right for Chinese
 * and JSON, and a third too many for English prose.
 */
export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 3);
}

export function estimateMessageTokens({ blocks }: Pick<Message, 'blocks'>): number {
  let tokens = 0;
  for (const block of blocks) {
    tokens += tokensPerBlock + estimateTokens(block.type === 'tool_call' ? block.arguments : block.text);
    if (block.type === 'media') tokens += block.tokens;
  }
  return tokens;
}
