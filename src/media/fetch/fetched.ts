import { tooLarge } from '../processing/refusals.js';

/** The type and the name are only what the source claims. */
export interface Fetched {
  readonly bytes: Buffer;
  readonly mediaType?: string;
  readonly name?: string;
}

export interface Limits {
  readonly maxBytes: number;
  readonly signal: AbortSignal;
}

export function checkSize(size: number, maxBytes: number): void {
  if (size > maxBytes) throw tooLarge(`The media at the URL is over the limit of ${maxBytes} bytes (media.max_bytes).`);
}

export async function collect(chunks: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const kept: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    checkSize((size += chunk.length), maxBytes);
    kept.push(chunk);
  }
  return Buffer.concat(kept);
}
