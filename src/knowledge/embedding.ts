import { hash } from 'node:crypto';
import { GatewayError } from '../core/errors.js';
import type { EmbedOptions } from '../core/model.js';
import type { Collection, CollectionSummary, KnowledgeIndex } from './index/index.js';
import type { Knowledge } from './knowledge.js';
import { memoryBase } from './service.js';

/** A base's embedding model. */
export interface Embedding {
  /** All that shapes a document's vector: the upstream's name for the model, the size asked for, and the prefix. */
  readonly model: string;
  query(text: string, options: EmbedOptions): Promise<Float32Array>;
  documents(texts: readonly string[], options: EmbedOptions): Promise<Float32Array[]>;
}

export function embeddingOf(knowledge: Knowledge, base: string): Embedding | undefined {
  const { embedding } = knowledge.base(base);
  const embedder = embedding && knowledge.models.embedder(embedding.model);
  const upstream = embedding && knowledge.settings.file.models[embedding.model];
  if (!embedder || !upstream) return undefined;
  const { query_prefix: queryPrefix, document_prefix: prefix } = embedding;
  const dimensions = Number(upstream.params.dimensions);
  return {
    model: [upstream.model, dimensions, prefix && hash('sha256', prefix).slice(0, 8)].filter(Boolean).join(' #'),
    query: async (text, options) => (await embedder.embed([queryPrefix + text], options))[0] as Float32Array,
    documents: (texts, options) =>
      embedder.embed(
        texts.map((text) => prefix + text),
        options,
      ),
  };
}

export function hasOtherVectors(summary: CollectionSummary | undefined, embedding: Embedding | undefined): boolean {
  return embedding !== undefined && (summary?.embedding?.model ?? embedding.model) !== embedding.model;
}

export function mismatch(base: string): GatewayError {
  const fix = `Go back to that model, or embed the kept text again with POST /knowledge/${base}/reembed.`;
  return new GatewayError('embedding_mismatch', `The vectors of "${base}" come from another embedding model. ${fix}`);
}

/** The model is asked first, so that no vector is dropped for one that does not answer. */
export async function reembed(
  index: KnowledgeIndex,
  collection: Collection,
  embedding: Embedding,
  signal: AbortSignal,
): Promise<number> {
  const [probe] = await embedding.documents(['test'], { signal });
  const [summary] = await index.collections(collection.base, collection.tenant);
  // A server may put another model behind the same name. Only its size gives that away.
  const resized = (summary?.embedding?.dimensions ?? probe?.length) !== probe?.length;
  const queued = resized ? await index.reembed(collection, `not ${embedding.model}`) : 0;
  return queued + (await index.reembed(collection, embedding.model));
}

/** Queues the documents that have no vectors. Another model's are dropped unasked only from memories, which nobody manages. */
export async function embedMissing(index: KnowledgeIndex, base: string, embedding: Embedding): Promise<void> {
  for (const summary of await index.collections(base)) {
    const due =
      base === memoryBase ? summary.embedding?.model !== embedding.model : !hasOtherVectors(summary, embedding);
    if (due && summary.documents > 0) await index.reembed({ base, tenant: summary.tenant }, embedding.model);
  }
}
