import { isObject } from '../../core/json.js';
import { estimateTokens } from '../../core/tokens.js';
import type { Usage } from '../../core/usage.js';
import type { EmbedBatch } from '../embedder.js';
import type { Connection } from './connection.js';
import { jsonEndpoint } from './json-endpoint.js';
import { BadReply, isCount } from './wire.js';

function unitVector(embedding: unknown): Float32Array {
  if (!Array.isArray(embedding) || !embedding.every((value) => typeof value === 'number')) {
    throw new BadReply('sent an embedding that is no list of numbers');
  }
  const norm = Math.sqrt(embedding.reduce((total, value) => total + value * value, 0));
  if (!(norm > 0 && norm < Infinity)) throw new BadReply('sent an embedding that is empty, zero or out of range');
  return new Float32Array(embedding.map((value) => value / norm));
}

/** In the order of the texts. Some servers answer out of order, and some number nothing, or everything 0. */
function vectorsIn(data: unknown, count: number): Float32Array[] {
  const items = Array.isArray(data) ? data.filter(isObject) : [];
  if (items.length !== count) throw new BadReply(`sent ${items.length} embeddings for ${count} texts`);
  if (items.some(({ index }) => index)) {
    items.sort((one, other) => Number(one.index ?? 0) - Number(other.index ?? 0));
    if (items.some(({ index }, position) => (index ?? 0) !== position))
      throw new BadReply('numbered its embeddings wrongly');
  }
  return items.map(({ embedding }) => unitVector(embedding));
}

function usageIn(usage: unknown, texts: readonly string[]): Usage {
  const tokens = isObject(usage) ? (usage.prompt_tokens ?? usage.total_tokens) : undefined;
  if (isCount(tokens) && tokens > 0) return { inputTokens: tokens, outputTokens: 0 };
  const inputTokens = texts.reduce((total, text) => total + estimateTokens(text), 0);
  return { inputTokens, outputTokens: 0, estimated: true };
}

export function embeddingsEndpoint(connection: Connection): EmbedBatch {
  return jsonEndpoint(connection, {
    path: 'embeddings',
    // Not every server has base64, and an empty text is refused.
    write: ({ texts }) => ({ input: texts.map((text) => text || ' '), encoding_format: 'float' }),
    read({ data, usage }, { texts, dimensions }) {
      const vectors = vectorsIn(data, texts.length);
      const expected = Number(connection.settings.params.dimensions ?? dimensions ?? vectors[0]?.length);
      const odd = vectors.find(({ length }) => length !== expected);
      if (odd) throw new BadReply(`sent an embedding of ${odd.length} dimensions where ${expected} were expected`);
      return { vectors, usage: usageIn(usage, texts) };
    },
  });
}
