import { stringifyJson } from '../core/json.js';
import type { Block, Message } from '../core/messages.js';
import type { SpanContent } from '../core/tracing.js';
import type { Mask } from './masking.js';

/** Leaves only text: no bytes of media, and nothing that a vendor attached. */
function readable(block: Block): Block {
  if (block.type === 'tool_call') return { ...block, vendor: undefined };
  if (block.type === 'attachment') return { type: 'context', text: `[attachment ${block.id}] ${block.text}`.trim() };
  return block.type === 'media' ? { type: 'context', text: block.text } : block;
}

/** What a tracer may see of a span's content. */
export function maskedContent(content: SpanContent, mask: Mask): SpanContent {
  if ('result' in content) return mask(content);
  const { instructions, input, output } = content;
  return mask({
    instructions,
    input: input.map(({ role, sender, receiver, blocks }) => ({
      role,
      sender,
      receiver,
      blocks: blocks.map(readable),
    })),
    output: output && { blocks: output.blocks.map(readable) },
  });
}

/** A message as OpenTelemetry's GenAI conventions write it. `clip` shortens each text. */
export function genAiMessage(
  { role = 'assistant', blocks }: Pick<Message, 'blocks'> & Partial<Message>,
  clip = (text: string): string => text,
): object {
  const partOf = (block: Block): object => {
    if (block.type === 'tool_call')
      return { type: 'tool_call', id: block.id, name: block.name, arguments: clip(block.arguments) };
    if (block.type === 'tool_result')
      return { type: 'tool_call_response', id: block.callId, response: clip(block.text) };
    return { type: block.type === 'thinking' ? 'reasoning' : 'text', content: clip(block.text) };
  };
  return { role, parts: blocks.map(partOf) };
}

export const maxContentCharacters = 32_768;

function clip(text: string): string {
  const room = maxContentCharacters / 4;
  return text.length > room ? `${text.slice(0, room).toWellFormed()}…` : text;
}

/** The latest messages that fit, and at least one. */
function latest(messages: readonly Message[]): string {
  const kept: string[] = [];
  let size = 0;
  for (const message of messages.toReversed()) {
    const json = JSON.stringify(genAiMessage(message, clip));
    if ((size += json.length) > maxContentCharacters && kept.length > 0) break;
    kept.push(json);
  }
  return `[${kept.reverse().join(',')}]`;
}

/** As JSON text, since the SDK for JavaScript has no nested attributes. */
export function contentAttributes(content: SpanContent, finishReason = 'stop'): Record<string, string> {
  if ('result' in content) {
    return {
      'gen_ai.tool.call.arguments': clip(stringifyJson(content.arguments)),
      'gen_ai.tool.call.result': clip(content.result),
    };
  }
  const { instructions, input, output } = content;
  const attributes: Record<string, string> = { 'gen_ai.input.messages': latest(input) };
  if (instructions)
    attributes['gen_ai.system_instructions'] = JSON.stringify([{ type: 'text', content: clip(instructions) }]);
  if (output)
    attributes['gen_ai.output.messages'] = JSON.stringify([
      { ...genAiMessage(output, clip), finish_reason: finishReason },
    ]);
  return attributes;
}
