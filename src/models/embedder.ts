import type { ModelSettings } from '../config/model-schema.js';
import type { Embedder } from '../core/model.js';
import { estimateTokens } from '../core/tokens.js';
import type { Usage } from '../core/usage.js';
import { isFailure, type Send, type UpstreamCall } from './call.js';

export interface EmbeddingCall extends UpstreamCall {
  readonly texts: readonly string[];
  /** Of the vectors that came before these. */
  readonly dimensions?: number;
}

export type EmbedBatch = Send<EmbeddingCall, { readonly vectors: Float32Array[]; readonly usage: Usage }>;

/** The first text always goes: only the upstream knows whether it is too long. */
function within(maxTokens: number, texts: readonly string[]): readonly string[] {
  let tokens = 0;
  const end = texts.findIndex((text, index) => (tokens += estimateTokens(text)) > maxTokens && index > 0);
  return end < 0 ? texts : texts.slice(0, end);
}

/** Sends one batch after another, and halves them while the upstream finds them too large. No text is ever cut. */
export function batchingEmbedder(send: EmbedBatch, limits: ModelSettings['embedding']): Embedder {
  return {
    async embed(all, { signal, span, onUsage, deadline = Infinity }) {
      const vectors: Float32Array[] = [];
      let size = limits.batch_size;
      while (vectors.length < all.length) {
        const texts = within(limits.batch_tokens, all.slice(vectors.length, vectors.length + size));
        try {
          const batch = await send({ texts, dimensions: vectors[0]?.length, signal, span, deadline });
          vectors.push(...batch.vectors);
          onUsage?.(batch.usage);
        } catch (error) {
          signal.throwIfAborted();
          if (texts.length === 1 || !isFailure(error, 'context_overflow')) throw error;
          size = Math.ceil(texts.length / 2);
        }
      }
      return vectors;
    },
  };
}
