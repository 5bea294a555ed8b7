import { modelSchema, type ModelSettings } from '../config/model-schema.js';
import { ConfigurationError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { Embedder, Model, Reranker } from '../core/model.js';
import type { Operation } from '../core/tracing.js';
import type { Generate } from './call.js';
import { withContextFitting, type ContextLimits } from './context-window.js';
import { adaptCustomModel } from './custom-model.js';
import { batchingEmbedder } from './embedder.js';
import { fallbackChain, type Upstream } from './fallback.js';
import { OpenAiAdapter } from './openai/adapter.js';
import { Connection } from './openai/connection.js';
import { embeddingsEndpoint } from './openai/embeddings.js';
import { rerankEndpoint } from './openai/rerank.js';
import { type Policy, Safeguards } from './safeguards.js';
import { withTextReset } from './text-reset.js';

interface Source extends Pick<Model, 'accepts'> {
  readonly generate: Generate;
  readonly limits: ContextLimits;
  readonly operation: Operation;
}

const defaultPolicy: Policy = modelSchema.parse({ base_url: 'http://localhost', model: 'custom' });

/** Every model by name, each behind its wrappers. Agents and chains share an upstream's breaker and queue. */
export class Models {
  readonly names: string[];
  readonly safeguards: Safeguards[] = [];
  private readonly upstreams = new Map<string, Upstream & Pick<Policy, 'fallback'>>();
  private readonly chains = new Map<string, Model>();
  private readonly embedders = new Map<string, Embedder>();
  private readonly rerankers = new Map<string, Reranker>();
  private readonly resources: { close(): void | Promise<void> }[] = [];

  constructor(
    settings: Readonly<Record<string, ModelSettings>>,
    custom: readonly Model[],
    private readonly logger: Logger,
  ) {
    for (const model of custom) this.addCustom(model, settings[model.name] ?? defaultPolicy);
    for (const [name, entry] of Object.entries(settings)) {
      if (!this.upstreams.has(name)) this.addConfigured(name, entry);
    }
    this.names = [...new Set([...Object.keys(settings), ...this.upstreams.keys()])];
    for (const name of this.names) this.chains.set(name, fallbackChain(name, this.reachableFrom(name)));
  }

  get(name: string): Model | undefined {
    return this.chains.get(name);
  }

  /** It has no fallback: the vectors of two models cannot be compared. A model class has no embedder. */
  embedder(name: string): Embedder | undefined {
    return this.embedders.get(name);
  }

  reranker(name: string): Reranker | undefined {
    return this.rerankers.get(name);
  }

  async close(): Promise<void> {
    for (const resource of this.resources.splice(0)) await resource.close();
  }

  private addConfigured(name: string, settings: ModelSettings): void {
    const connection = new Connection(name, settings, this.logger);
    this.resources.push(connection);
    const chat = new OpenAiAdapter(connection, this.logger);
    const safeguards = this.add(name, chat, settings);
    const embed = safeguards.around(embeddingsEndpoint(connection), { ...chat.operation, task: 'embeddings' });
    this.embedders.set(name, batchingEmbedder(embed, settings.embedding));
    const send = safeguards.around(rerankEndpoint(connection), { ...chat.operation, task: 'rerank' });
    this.rerankers.set(name, {
      async rerank(query, documents, { signal, span, onUsage, deadline = Infinity }) {
        const { scores, usage } = await send({ query, documents, signal, span, deadline });
        onUsage?.(usage);
        return scores;
      },
    });
  }

  private addCustom(model: Model, { price, tracing }: Policy): void {
    const { name, contextWindow, accepts } = model;
    if (this.upstreams.has(name)) throw new ConfigurationError(`Two model classes are named "${name}". Rename one.`);
    if (!name || !(contextWindow > 0)) {
      throw new ConfigurationError(`Model class ${model.constructor.name} needs a name and a contextWindow in tokens.`);
    }
    const operation: Operation = { kind: 'model', model: name, provider: 'custom' };
    const source = { generate: adaptCustomModel(model), limits: { contextWindow }, accepts, operation };
    this.add(name, source, { ...defaultPolicy, price, tracing });
  }

  private add(name: string, source: Source, policy: Policy): Safeguards {
    const safeguards = new Safeguards(name, policy, this.logger);
    this.resources.push(safeguards);
    this.safeguards.push(safeguards);
    const send = safeguards.around(withTextReset(source.generate), source.operation, (next) =>
      withContextFitting(next, name, source.limits, this.logger),
    );
    const { accepts, limits } = source;
    // Outside the safeguards: a conversion is not this upstream's time, nor its failure.
    const generate: Generate = (call) =>
      call.present?.(call.messages, { name, accepts }).then((messages) => send({ ...call, messages })) ?? send(call);
    this.upstreams.set(name, { generate, accepts, contextWindow: limits.contextWindow, fallback: policy.fallback });
    return safeguards;
  }

  /** A model, its fallbacks in order, then theirs. Each comes once, so two models may name each other. */
  private reachableFrom(first: string): Upstream[] {
    const names = new Set([first]);
    const chain: Upstream[] = [];
    for (const name of names) {
      const upstream = this.upstreams.get(name);
      if (!upstream) {
        const known = this.names.join(', ');
        throw new ConfigurationError(
          `The fallback "${name}" of model "${first}" does not exist. Use one of: ${known}.`,
        );
      }
      chain.push(upstream);
      for (const fallback of upstream.fallback) names.add(fallback);
    }
    return chain;
  }
}
