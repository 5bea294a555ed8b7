import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { BackendReply } from '../backend.js';
import { ObservedFailure } from '../failures.js';
import { excerpt } from '../result-text.js';

function render(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[A link to the resource ${block.name}: ${block.uri}]`;
  if (block.type === 'resource' && 'text' in block.resource) return block.resource.text;
  const mediaType = block.type === 'resource' ? block.resource.mimeType : block.mimeType;
  return `[The tool also returned ${block.type} content (${mediaType ?? 'of no type'}), which cannot be shown.]`;
}

/** Servers repeat structured content as text, and wrap a plain value as `{ result }`. */
function says(text: string, data: unknown): boolean {
  if (isDeepStrictEqual({ result: text }, data)) return true;
  try {
    const parsed = parseJson(text);
    return isDeepStrictEqual(parsed, data) || isDeepStrictEqual({ result: parsed }, data);
  } catch {
    return false;
  }
}

export function readResult({ content, structuredContent, isError }: CallToolResult): BackendReply {
  const texts = content.flatMap((block) => (block.type === 'text' ? block.text : []));
  const addsData = structuredContent !== undefined && !texts.some((text) => says(text, structuredContent));
  const value = [...content.map(render), ...(addsData ? [stringifyJson(structuredContent)] : [])].join('\n');
  if (!isError) return { value, data: structuredContent ?? texts.join('\n') };
  const cause = new Error('The MCP tool answered with isError');
  throw new ObservedFailure(`The tool reported an error: ${excerpt(value)}`, { cause });
}
