import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { collectionOf } from './collections.js';
import { embeddingOf, hasOtherVectors, reembed } from './embedding.js';
import type { Collection, DocumentStatus, KnowledgeIndex } from './index/index.js';
import { assertIndexed, Intake } from './intake.js';
import { isShared, type Knowledge } from './knowledge.js';
import { Searcher } from './search.js';
import {
  type BaseView,
  type DocumentPage,
  type DocumentView,
  type Found,
  type Inspection,
  type KnowledgeService,
  type NewDocument,
  noDocument,
  type Paging,
  type Place,
  type Question,
  type Selection,
} from './service.js';
import type { SyncView } from './sources/view.js';
import { documentView } from './uploads.js';
import type { IngestionWorker } from './worker.js';

export interface LocalParts {
  readonly index: KnowledgeIndex;
  readonly worker: IngestionWorker;
  readonly logger: Logger;
  /** Throws while this replica may not use the index. */
  readonly admit: () => Promise<void>;
  readonly draining: () => boolean;
  readonly sync: (base: string, start: boolean) => Promise<SyncView>;
}

const badCursor = (): GatewayError => new GatewayError('invalid_request', "cursor must be a page's next_cursor.");

function refuse(reason?: string): void {
  if (reason) throw new GatewayError('knowledge_read_only', reason);
}

/** The service on an index of this process's own. */
export class LocalService implements KnowledgeService {
  readonly intake: Intake;
  private readonly index: KnowledgeIndex;
  private readonly searcher: Searcher;

  constructor(
    private readonly knowledge: Knowledge,
    private readonly parts: LocalParts,
  ) {
    this.index = parts.index;
    this.intake = new Intake(knowledge, parts.index, parts.worker);
    this.searcher = new Searcher(knowledge, parts.index, parts.logger);
  }

  async bases(asker: Omit<Place, 'base'>): Promise<BaseView[]> {
    const views: BaseView[] = [];
    for (const name of this.knowledge.names) {
      const place = { ...asker, base: name };
      const settings = this.knowledge.base(name);
      const [summary] = await this.index.collections(name, (await this.open(place)).tenant);
      const { documents = 0, pending = 0, failed = 0, chunks = 0 } = summary ?? {};
      views.push({
        ...{ name, description: settings.description, shared: isShared(settings), writable: !this.notOwner(place) },
        embedding: settings.embedding?.model ?? null,
        needs_reembedding: hasOtherVectors(summary, embeddingOf(this.knowledge, name)),
        ...{ documents: documents - failed, pending, failed, chunks },
      });
    }
    return views;
  }

  assertWritable(place: Place): void {
    refuse(this.notOwner(place));
  }

  async add(place: Place, documents: readonly NewDocument[], wait: boolean): Promise<DocumentView[]> {
    const collection = await this.open(place, this.notOwner(place));
    const queued = await this.intake.enqueue(collection, documents);
    if (!wait) return queued.map(documentView);
    const ends = (): boolean => {
      if (!this.parts.draining()) return place.signal?.aborted ?? false;
      const message = 'This replica is shutting down. The documents are stored; send them again to wait for them.';
      throw new GatewayError('shutting_down', message, { retryAfterMs: 1000 });
    };
    const settled = await this.intake.wait(collection, queued, ends);
    assertIndexed(settled);
    return settled.map(documentView);
  }

  async list(place: Place, { limit, cursor, status }: Paging & { status?: DocumentStatus }): Promise<DocumentPage> {
    const after = cursor && Buffer.from(cursor, 'base64url').toString();
    if (after && Buffer.from(after).toString('base64url') !== cursor) throw badCursor();
    const found = await this.index.documents(await this.open(place), { limit: limit + 1, after, status });
    const last = found.length > limit ? found[limit - 1] : undefined;
    const items = found.slice(0, limit).map(documentView);
    return { items, next_cursor: last ? Buffer.from(last.id).toString('base64url') : null };
  }

  async inspect(place: Place, id: string, { limit, cursor = '0' }: Paging): Promise<Inspection> {
    if (!/^\d{1,9}$/.test(cursor)) throw badCursor();
    const collection = await this.open(place);
    const [document] = await this.index.documents(collection, { ids: [id], limit: 1 });
    if (!document) throw noDocument();
    const from = Number(cursor);
    const items = (await this.index.chunks(collection, id, { from, limit })).map(({ text, page = null, image }, at) => {
      return { position: from + at, page, text, figure: image !== undefined };
    });
    return { ...documentView(document), items, next_cursor: from + limit < document.chunks ? `${from + limit}` : null };
  }

  async delete(place: Place, which: Selection): Promise<number> {
    return this.index.delete(await this.open(place, this.notOwner(place)), which);
  }

  async reembed(place: Place): Promise<number> {
    const collection = await this.open(place, this.notOwner(place));
    const embedding = embeddingOf(this.knowledge, place.base);
    if (!embedding) throw new GatewayError('invalid_request', 'This base has no "embedding" in its configuration.');
    const queued = await reembed(this.index, collection, embedding, place.signal ?? AbortSignal.timeout(60_000));
    this.searcher.forget();
    this.parts.worker.wake();
    return queued;
  }

  async sync(place: Place, start: boolean): Promise<SyncView> {
    await this.open(place, this.notOwner(place));
    return this.parts.sync(place.base, start);
  }

  async search(place: Place, question: Question): Promise<Found> {
    await this.parts.admit();
    return this.searcher.search(place, question);
  }

  private async open(place: Place, refusal?: string): Promise<Collection> {
    refuse(refusal);
    await this.parts.admit();
    return collectionOf(place, this.knowledge.base(place.base));
  }

  private notOwner({ base, tenant }: Place): string | undefined {
    const settings = this.knowledge.base(base);
    if (!isShared(settings) || settings.owner === tenant) return undefined;
    return `All tenants read this base, and only its owner manages it. Use that tenant's key, or set "owner: ${tenant}" on the base.`;
  }
}
