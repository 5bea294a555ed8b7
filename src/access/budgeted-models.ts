import type { GatewayFile } from '../config/settings.js';
import type { Delta } from '../core/events.js';
import type { Embedder, EmbedOptions, Model, ModelReply, ModelRequest, Reranker } from '../core/model.js';
import { estimateUsage } from '../models/estimates.js';
import { priced } from '../models/span.js';
import type { Quotas } from './quotas.js';

interface Models {
  get(name: string): Model | undefined;
  embedder(name: string): Embedder | undefined;
  reranker(name: string): Reranker | undefined;
  readonly names: readonly string[];
}

/** Checks the caller's budgets before every model call, and counts what the call used. */
export function withBudgets(models: Models, settings: GatewayFile['models'], quotas: () => Quotas): Models {
  async function metered(model: Model, request: ModelRequest): Promise<ModelReply> {
    const { emit, span } = request;
    await quotas().check(span.scope);
    let text = '';
    const keep = (delta: Delta): void => {
      if ('text' in delta) text += delta.text;
      emit?.(delta);
    };
    try {
      const reply = await model.generate(emit ? { ...request, emit: keep } : request);
      quotas().spend(span.scope, reply.usage);
      return reply;
    } catch (error) {
      // Otherwise an answer would be free for whoever closes its stream before the last word.
      const price = settings[model.name]?.price;
      if (text) quotas().spend(span.scope, priced(estimateUsage(request, [{ type: 'text', text }]), price));
      throw error;
    }
  }

  const budgeted = (model: Model): Model => ({
    ...model,
    generate: (request) => (quotas().hasBudget(request.span.scope) ? metered(model, request) : model.generate(request)),
  });
  async function charged(options: EmbedOptions): Promise<EmbedOptions> {
    const { span, onUsage } = options;
    if (!span) return options;
    await quotas().check(span.scope);
    const spend: typeof onUsage = (usage) => {
      quotas().spend(span.scope, usage);
      onUsage?.(usage);
    };
    return { ...options, onUsage: spend };
  }
  return {
    names: models.names,
    embedder(name) {
      const embedder = models.embedder(name);
      return embedder && { embed: async (texts, options) => embedder.embed(texts, await charged(options)) };
    },
    reranker(name) {
      const model = models.reranker(name);
      return model && { rerank: async (query, texts, options) => model.rerank(query, texts, await charged(options)) };
    },
    get(name) {
      const model = models.get(name);
      return model && budgeted(model);
    },
  };
}
