import { documentText, inspect } from '../../media/processing/index.js';
import type { Content, Part, ReadingOptions } from './types.js';

export type * from './types.js';

/**
 * Gives a document's chunks in order, a few pages at a time and at least once. The last part's report is the final one.
 * A file that cannot be read throws a `GatewayError` below status 500 that names the cause, perhaps after some parts.
 */
export async function* readChunks(content: Content, { signal }: ReadingOptions): AsyncGenerator<Part> {
  signal.throwIfAborted();
  const text = 'text' in content ? content.text : await documentText(await inspect(content.bytes, content));
  yield { chunks: [{ text, headings: [] }], report: { chunks: 1, unread: [], uncaptioned: [], figures: [] } };
}
