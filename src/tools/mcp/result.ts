import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { SessionMedia } from '../../core/media.js';
import type { BackendReply } from '../backend.js';
import { ObservedFailure } from '../failures.js';
import { excerpt } from '../result-text.js';
import { attachReturned } from '../returned-media.js';

async function render(block: ContentBlock, media?: SessionMedia): Promise<string> {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[A link to the resource ${block.name}: ${block.uri}]`;
  const content = block.type === 'resource' ? block.resource : block;
  if ('text' in content) return content.text;
  const bytes = Buffer.from('blob' in content ? content.blob : content.data, 'base64');
  return `[The tool also returned ${block.type} content ${await attachReturned(media, bytes, content.mimeType)}]`;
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

export async function readResult(
  { content, structuredContent, isError }: CallToolResult,
  media: SessionMedia,
): Promise<BackendReply> {
  const texts = content.flatMap((block) => (block.type === 'text' ? block.text : []));
  const addsData = structuredContent !== undefined && !texts.some((text) => says(text, structuredContent));
  const rendered: string[] = [];
  for (const block of content) rendered.push(await render(block, isError ? undefined : media));
  const value = [...rendered, ...(addsData ? [stringifyJson(structuredContent)] : [])].join('\n');
  if (!isError) return { value, data: structuredContent ?? texts.join('\n') };
  const cause = new Error('The MCP tool answered with isError');
  throw new ObservedFailure(`The tool reported an error: ${excerpt(value)}`, { cause });
}
