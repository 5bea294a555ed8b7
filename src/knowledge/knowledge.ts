import { existsSync } from 'node:fs';
import { type BaseSettings, baseSchema } from '../config/knowledge-schema.js';
import { Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import type { Retriever } from '../core/knowledge.js';
import type { Embedder, Model, Reranker } from '../core/model.js';
import { Allowance } from '../media/allowance.js';
import { type KnowledgeService, memoryBase, noBase } from './service.js';

export interface KnowledgeModels {
  readonly names: readonly string[];
  get(name: string): Model | undefined;
  embedder(name: string): Embedder | undefined;
  reranker(name: string): Reranker | undefined;
}

/** Gives the service under this reading of the configuration. */
export type OpenService = (knowledge: Knowledge) => Promise<KnowledgeService>;

const defaults = baseSchema.parse({});

/** The bases of one reading of the configuration. Nothing is loaded or opened until `service` is called. */
export class Knowledge {
  /** Without that of memories. */
  readonly names: readonly string[];
  /** Whether the index is opened at start-up. */
  needed: boolean;
  /** Apart from that of attachments, since an upload is held for as long as its caller waits for the index. */
  readonly uploads: Allowance;
  private opened?: Promise<KnowledgeService>;

  constructor(
    readonly settings: Settings,
    readonly models: KnowledgeModels,
    private readonly open?: OpenService,
  ) {
    const all = Object.keys(settings.file.knowledge);
    this.names = all.filter((name) => name !== memoryBase);
    this.uploads = new Allowance(settings.file.media.max_in_flight);
    this.needed = all.length > 0 || settings.role === 'knowledge';
    // A remote service has models of its own.
    if (settings.knowledge.kind !== 'remote') this.checkModels();
  }

  base(name: string): BaseSettings {
    const { knowledge } = this.settings.file;
    const base = Object.hasOwn(knowledge, name) ? knowledge[name] : name === memoryBase ? defaults : undefined;
    if (base) return base;
    throw noBase();
  }

  /** Each search is a span of the run that asks. Taking that of `memoryBase` turns memories on. */
  retriever(base: string): Retriever | undefined {
    if (base === memoryBase) this.needed = true;
    else if (!this.names.includes(base)) return undefined;
    return {
      search: async ({ tenant, userId, signal, span: parent, onDegraded, ...question }) => {
        const span = parent?.child({ kind: 'retrieval', base, topK: question.topK ?? this.base(base).top_k });
        try {
          const service = await this.service();
          const found = await service.search({ base, tenant, userId, signal, trace: span }, { ...question, span });
          if (found.degraded) onDegraded?.();
          span?.end({ status: found.degraded ? 'degraded' : 'ok' });
          return found.passages;
        } catch (error) {
          span?.end({ error: signal.aborted ? 'aborted' : GatewayError.from(error).error });
          throw error;
        }
      },
    };
  }

  /** A user's memories are the documents at `{ base: memoryBase, tenant, userId }`. */
  service(): Promise<KnowledgeService> {
    if (!this.open) throw new Error('No index is opened during a check.');
    return (this.opened ??= this.open(this).catch((error: unknown) => {
      this.opened = undefined;
      throw error;
    }));
  }

  /** Also true of one that holds memories of a time when they were on. Without any, none is created to find nothing. */
  get hasIndex(): boolean {
    const location = this.settings.knowledge;
    return this.needed || location.kind !== 'embedded' || existsSync(location.file);
  }

  private checkModels(): void {
    const { models, settings } = this;
    const problems = new Problems();
    for (const [name, base] of Object.entries(settings.file.knowledge)) {
      const report = (key: string, message: string): void =>
        problems.add(settings.locate(['knowledge', name, key]), message);
      const named = { embedding: base.embedding?.model, rerank: base.rerank?.model, vision: base.vision };
      for (const [key, model] of Object.entries(named)) {
        if (model === undefined) continue;
        if (!models.get(model)) report(key, `There is no model "${model}". ${suggest(model, models.names)}`);
        else if (key !== 'vision' && !models.embedder(model)) report(key, 'A model class cannot do this');
      }
      if (name === memoryBase && isShared(base)) report('shared', "Memories are each user's own. Remove this");
    }
    problems.throwIfAny();
  }
}

export function isShared(base: BaseSettings): boolean {
  return base.shared || base.source !== undefined;
}
