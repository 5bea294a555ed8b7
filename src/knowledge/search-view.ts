import type { SourceView } from '../core/knowledge.js';
import type { Found } from './service.js';

export interface SearchItem extends SourceView {
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly image?: { readonly media_type: string; readonly data: string };
}

/** What the search route answers, and what a gateway reads back from a remote service. */
export interface SearchView {
  readonly items: SearchItem[];
  readonly degraded: boolean;
  readonly usage: { readonly input_tokens: number; readonly output_tokens: number; readonly cost: number | null };
}

export function searchView(knowledge: string, { passages, degraded, usage }: Found): SearchView {
  const items = passages.map(({ documentId, title, page = null, url = null, text, score, metadata = {}, image }) => ({
    ...{ knowledge, document_id: documentId, title, page, url, text, score, metadata },
    image: image && { media_type: image.mediaType, data: image.bytes.toString('base64') },
  }));
  return { items, degraded, usage: { input_tokens: usage.inputTokens, output_tokens: 0, cost: usage.cost ?? null } };
}

export function foundOf({ items, degraded, usage }: SearchView): Found {
  const passages = items.map(({ document_id: documentId, title, page, url, text, score, metadata, image }) => ({
    ...{ documentId, title, page: page ?? undefined, url: url ?? undefined, text, score, metadata },
    image: image && { mediaType: image.media_type, bytes: Buffer.from(image.data, 'base64') },
  }));
  const spent = { inputTokens: usage.input_tokens, outputTokens: 0, cost: usage.cost ?? undefined };
  return { passages, degraded, usage: spent };
}
