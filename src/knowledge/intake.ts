import { setImmediate as nextTick } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { GatewayError } from '../core/errors.js';
import { embeddingOf, hasOtherVectors, mismatch } from './embedding.js';
import { pieces } from './index/database.js';
import type { Collection, KnowledgeIndex, StoredDocument, Upload } from './index/index.js';
import type { Knowledge } from './knowledge.js';
import type { NewDocument } from './service.js';
import { checkpointOf, documentView, isPending, uploadOf } from './uploads.js';
import type { IngestionWorker } from './worker.js';

const documentsAtOnce = 500;
const longestWaitMs = 10 * 60_000;
const attemptsAwaited = 3;
const failuresNamed = 10;

/** A document that failed, or lost a caption, may do better this time. */
function isCurrent(stored: StoredDocument | undefined, { hash }: Upload): stored is StoredDocument {
  if (stored?.hash !== hash || stored.status === 'failed') return false;
  const published = checkpointOf(stored);
  return isPending(stored) || (published.hash === hash && !published.report?.uncaptioned.length);
}

/** Throws the first failure, in words that name the others too. */
export function assertIndexed(documents: readonly StoredDocument[]): void {
  const failed = documents.filter(({ status }) => status === 'failed').map(documentView);
  if (!failed[0]?.error) return;
  const causes = failed.slice(0, failuresNamed).map(({ id, error_message: cause }) => `"${id}": ${cause ?? ''}`);
  const count = `${failed.length} of ${documents.length} documents failed; the others are kept. `;
  throw new GatewayError(failed[0].error, (documents.length > 1 ? count : '') + causes.join(' '));
}

/** Puts documents in the index's queue, and waits for them. */
export class Intake {
  /** Counting takes time that grows with the collection, so a count serves for a second. */
  private readonly room = new LRUCache<string, { left: number }>({ max: 1000, ttl: 1000 });

  constructor(
    private readonly knowledge: Knowledge,
    private readonly index: KnowledgeIndex,
    private readonly worker: IngestionWorker,
  ) {}

  /** Gives them as stored, in the order given. Those that have not changed are left as they are. */
  async enqueue(collection: Collection, documents: readonly NewDocument[]): Promise<StoredDocument[]> {
    const settings = this.knowledge.base(collection.base);
    const stored = new Map<string, StoredDocument>();
    const changed: Upload[] = [];
    for (const slice of pieces(documents, documentsAtOnce)) {
      for (const known of await this.find(collection, slice)) stored.set(known.id, known);
      for (const document of slice) {
        const upload = await uploadOf(document, settings);
        if (!isCurrent(stored.get(upload.id), upload)) changed.push(upload);
      }
      await nextTick();
    }
    if (changed.length > 0) await this.reserve(collection, changed.length);
    for (const slice of pieces(changed, documentsAtOnce)) {
      for (const queued of await this.index.enqueue(collection, slice)) stored.set(queued.id, queued);
      this.worker.wake();
    }
    return documents.flatMap(({ id }) => stored.get(id) ?? []);
  }

  /** Until each is searchable or has failed. Some are still pending when the wait was too long, or was ended. */
  async wait(collection: Collection, all: readonly StoredDocument[], ends: () => boolean): Promise<StoredDocument[]> {
    const deadline = Date.now() + longestWaitMs;
    const latest = new Map(all.map((document) => [document.id, document]));
    for (const slice of pieces(all, documentsAtOnce)) {
      for (let pending = slice.filter(isPending); pending.length > 0;) {
        const progress = this.worker.progress();
        const found = await this.find(collection, pending);
        if (found.length < pending.length)
          throw new GatewayError('document_not_found', 'A document was deleted while it was being indexed.');
        for (const document of found) latest.set(document.id, document);
        pending = found.filter(isPending);
        if (pending.length === 0 || ends() || Date.now() > deadline) break;
        this.assertMoving(collection, pending);
        await progress;
      }
    }
    return [...latest.values()];
  }

  private assertMoving({ base }: Collection, pending: readonly StoredDocument[]): void {
    const stuck = pending.find((document) => (checkpointOf(document).attempts ?? 0) >= attemptsAwaited);
    const cause = this.worker.outage(base)?.message ?? (stuck && documentView(stuck).error_message);
    if (!cause) return;
    const message = `The documents are stored and will be tried again, but are not searchable yet. ${cause}`;
    throw new GatewayError('upstream_unavailable', message, { retryAfterMs: 5000 });
  }

  private find(collection: Collection, documents: readonly { id: string }[]): Promise<StoredDocument[]> {
    return this.index.documents(collection, { ids: documents.map(({ id }) => id), limit: documents.length });
  }

  private async reserve({ base, tenant }: Collection, count: number): Promise<void> {
    const key = `${base}/${tenant}`;
    let room = this.room.get(key);
    if (!room || room.left < count) {
      const [summary] = await this.index.collections(base, tenant);
      if (hasOtherVectors(summary, embeddingOf(this.knowledge, base))) throw mismatch(base);
      this.room.set(key, (room = { left: this.knowledge.base(base).max_queued - (summary?.pending ?? 0) }));
    }
    if (room.left >= count) return void (room.left -= count);
    const message = `The queue has room for ${Math.max(room.left, 0)} more documents (max_queued). Send fewer, or wait.`;
    throw new GatewayError('knowledge_queue_full', message, { retryAfterMs: 5000 });
  }
}
