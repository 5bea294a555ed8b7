import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { GatewayError } from '../core/errors.js';
import type { Passage } from '../core/knowledge.js';
import type { Logger } from '../core/logger.js';
import type { EmbedOptions } from '../core/model.js';
import { addUsage, noUsage } from '../core/usage.js';
import { collectionOf } from './collections.js';
import { type Embedding, embeddingOf, mismatch } from './embedding.js';
import { fuse, fusionDepth } from './index/fusion.js';
import type { Collection, Hit, KnowledgeIndex, Query } from './index/index.js';
import type { Knowledge } from './knowledge.js';
import type { Found, Place, Question } from './service.js';

/** Of a search's time, for each of its two models. The rest is the index's. */
const modelShare = 0.4;
/** Lets the model's own time-out come first, which its breaker counts. */
const graceMs = 100;
/** Room for the figures that are dropped. */
const [spareHits, mostHits] = [20, 2000];
/** A rerank model chooses among this many. */
const figuresKept = 3;

/** Gives nothing when the model does not answer. */
type Attempt = <Result>(call: (options: EmbedOptions) => Promise<Result>) => Promise<Result | undefined>;

/** Ranks one reading of the configuration's bases. */
export class Searcher {
  private readonly vectors = new LRUCache<string, Float32Array>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: ({ byteLength }, key) => byteLength + 2 * key.length,
    ttl: 3_600_000,
  });

  constructor(
    private readonly knowledge: Knowledge,
    private readonly index: KnowledgeIndex,
    private readonly logger: Logger,
  ) {}

  async search(place: Place, question: Question): Promise<Found> {
    const { timeout } = this.knowledge.base(place.base);
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_resolve, reject) => {
      const message = `The search took longer than ${timeout} ms (the base's timeout). Try again.`;
      timer = setTimeout(() => reject(new GatewayError('search_timeout', message)), timeout);
    });
    try {
      return await Promise.race([this.find(place, question), late]);
    } catch (error) {
      throw error instanceof GatewayError && error.error === 'embedding_mismatch' ? mismatch(place.base) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  private async find(place: Place, question: Question): Promise<Found> {
    const settings = this.knowledge.base(place.base);
    const collection = collectionOf(place, settings);
    const { query, filter, topK = settings.top_k, span } = question;
    const outcome = { degraded: false, usage: noUsage };
    const attempt: Attempt = async (call) => {
      const patienceMs = Math.ceil(settings.timeout * modelShare);
      const late = AbortSignal.timeout(patienceMs + graceMs);
      const signal = place.signal ? AbortSignal.any([place.signal, late]) : late;
      const onUsage: EmbedOptions['onUsage'] = (usage) => (outcome.usage = addUsage(outcome.usage, usage));
      try {
        return await call({ signal, span, onUsage, deadline: Date.now() + patienceMs });
      } catch (error) {
        place.signal?.throwIfAborted();
        const { error: name, message: reason } = GatewayError.from(error);
        if (name === 'budget_exhausted') throw error;
        // The model's own log and breaker take this for the caller's fault, and say nothing.
        if (name === 'context_overflow')
          this.logger.warn({ knowledge: place.base, reason }, 'A search went without a model');
        outcome.degraded = true;
        return undefined;
      }
    };

    const embedding = embeddingOf(this.knowledge, place.base);
    const values = embedding && (await this.vectorOf(place, query, embedding, attempt));
    const vector = values && { model: embedding.model, values };
    const candidates = Math.max(topK, settings.rerank?.candidates ?? 0);
    const asked = { limit: candidates, filter, text: query, vector };
    const { fused, partial } = await this.rank(collection, asked, settings.embedding?.weight);
    outcome.degraded ||= partial;
    const reranker = settings.rerank && this.knowledge.models.reranker(settings.rerank.model);
    let hits = fused;
    if (reranker && fused.length > 0) {
      const best = fused.slice(0, candidates);
      const texts = best.map(({ documentId, title, text }) => (title === documentId ? text : `${title}\n${text}`));
      const scores = await attempt((options) => reranker.rerank(query, texts, options));
      if (scores) hits = best.map((hit, at) => ({ ...hit, score: scores[at] ?? 0 })).sort((a, b) => b.score - a.score);
    }
    const figure = hits.find((hit) => hit.figure);
    const chosen = hits.filter((hit) => !hit.figure || hit === figure).slice(0, topK);
    const passages = chosen.map((hit) => this.passageOf(collection, hit, question.image ?? true));
    return { passages: await Promise.all(passages), ...outcome };
  }

  /** Looks further down while figures, of which a search gives one, leave room for fewer passages than were asked for. */
  private async rank(
    collection: Collection,
    query: Query,
    weight?: number,
  ): Promise<{ fused: Hit[]; partial: boolean }> {
    for (
      let limit = Math.max(query.limit + spareHits, query.vector ? fusionDepth : 0);
      ;
      limit = Math.min(limit * 4, mostHits)
    ) {
      const rankings = await this.index.search(collection, { ...query, limit });
      // Fusion would put a document that waits for its vectors below all that have them.
      const partial = query.vector !== undefined && rankings.keyword.some(({ embedded }) => embedded === false);
      const all = partial ? rankings.keyword : fuse(rankings, weight);
      let figures = 0;
      const fused = all.filter(({ figure }) => !figure || ++figures <= figuresKept);
      if (all.length - figures >= query.limit || all.length < limit || limit === mostHits) return { fused, partial };
    }
  }

  /** Tenants share no entry, so the time that a search takes tells nothing of another's queries. */
  private async vectorOf(
    { tenant, base }: Place,
    query: string,
    embedding: Embedding,
    attempt: Attempt,
  ): Promise<Float32Array | undefined> {
    const { model, query_prefix: prefix } = this.knowledge.base(base).embedding ?? {};
    const key = hash('sha256', JSON.stringify([tenant, model, prefix, query]));
    const cached = this.vectors.get(key);
    if (cached) return cached;
    const vector = await attempt((options) => embedding.query(query, options));
    if (vector) this.vectors.set(key, vector);
    return vector;
  }

  /** For when the model behind a name has changed. */
  forget(): void {
    this.vectors.clear();
  }

  private async passageOf(collection: Collection, hit: Hit, withImage: boolean): Promise<Passage> {
    const { documentId, title, page, url, text, score, metadata } = hit;
    const passage = { documentId, title, page, url, text, score, metadata };
    if (!hit.figure || !withImage) return passage;
    const [chunk] = await this.index.chunks(collection, documentId, { from: hit.position, limit: 1 });
    // The document may have been replaced since it was ranked.
    return chunk?.text === text ? { ...passage, image: chunk.image } : passage;
  }
}
