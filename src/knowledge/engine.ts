import type { Quotas } from '../access/quotas.js';
import type { KnowledgeLocation } from '../config/knowledge-schema.js';
import { ConfigurationError, GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { Tracer } from '../core/tracing.js';
import type { Store } from '../store/store.js';
import { embeddingOf, embedMissing } from './embedding.js';
import type { KnowledgeIndex } from './index/index.js';
import { openIndex } from './index/open.js';
import type { Knowledge } from './knowledge.js';
import { type LocalParts, LocalService } from './local.js';
import { type KnowledgeService, memoryBase } from './service.js';
import { soleIndex } from './sole-index.js';
import { Sources } from './sources/sources.js';
import { IngestionWorker } from './worker.js';

export interface EngineParts {
  readonly store: Store;
  readonly logger: Logger;
  readonly tracer: Tracer;
  readonly quotas: () => Quotas;
  /** The reading of the configuration that is in use. */
  readonly current: () => Knowledge;
}

/** What outlives reloads: an index with its worker, or the connection to a remote service. */
export interface Engine {
  serve(knowledge: Knowledge): KnowledgeService;
  /** Resolves when no job uses an earlier reading's models. */
  reloaded?(): Promise<void>;
  drain?(): Promise<void>;
  close(): Promise<void>;
}

class LocalEngine implements Engine {
  private readonly worker: IngestionWorker;
  private readonly sources: Sources;
  /** By base, the model for which documents without vectors have been queued. */
  private readonly embedded = new Map<string, string | undefined>();
  private draining = false;

  constructor(
    private readonly index: KnowledgeIndex,
    private readonly admit: () => Promise<void>,
    private readonly parts: EngineParts,
  ) {
    this.worker = new IngestionWorker({ ...parts, index }, async () => {
      await admit();
      const knowledge = parts.current();
      this.sources.follow(knowledge);
      await this.catchUp(knowledge);
      return knowledge;
    });
    this.sources = new Sources(index, this.worker, parts.logger);
    this.worker.start();
  }

  serve(knowledge: Knowledge): LocalService {
    const { index, worker, admit } = this;
    const sync: LocalParts['sync'] = (base, start) => this.sources.sync(this.parts.current(), base, start);
    return new LocalService(knowledge, {
      index,
      worker,
      admit,
      sync,
      logger: this.parts.logger,
      draining: () => this.draining,
    });
  }

  reloaded(): Promise<void> {
    this.worker.wake();
    return this.worker.settled();
  }

  async drain(): Promise<void> {
    this.draining = true;
    await Promise.all([this.sources.close(), this.worker.stop()]);
  }

  async close(): Promise<void> {
    await this.drain();
    await this.index.close();
  }

  private async catchUp(knowledge: Knowledge): Promise<void> {
    for (const base of [...knowledge.names, memoryBase]) {
      const embedding = embeddingOf(knowledge, base);
      if (embedding && embedding.model !== this.embedded.get(base)) await embedMissing(this.index, base, embedding);
      this.embedded.set(base, embedding?.model);
    }
  }
}

/** A mistake stops start-up. An outage does not: chat goes on, and knowledge follows when it is over. */
function unlessOutage(error: unknown): void {
  if (!(error instanceof GatewayError)) throw error;
  if (error.error === 'knowledge_unavailable') throw new ConfigurationError(error.message);
}

export async function openEngine(location: KnowledgeLocation, parts: EngineParts): Promise<Engine> {
  if (location.kind === 'remote') {
    const { RemoteLink, remoteService } = await import('./remote.js');
    const link = new RemoteLink(location, parts.logger);
    return { serve: (knowledge) => remoteService(link, knowledge, parts.quotas), close: () => link.close() };
  }
  const alone = location.kind === 'postgres' || parts.store.exclusive;
  const admit = alone ? () => Promise.resolve() : await soleIndex(parts.store, location.file, location.replaces);
  await admit().catch(unlessOutage);
  const index = openIndex(location.kind === 'postgres' ? { url: location.url } : { file: location.file });
  try {
    await index.collections(memoryBase, '').catch(unlessOutage);
  } catch (error) {
    await index.close();
    throw error;
  }
  return new LocalEngine(index, admit, parts);
}
