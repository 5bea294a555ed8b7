import { setImmediate as nextTick } from 'node:timers/promises';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { randomHex } from '../core/random.js';
import { Span, type Tracer } from '../core/tracing.js';
import { tenantOf } from './collections.js';
import { embeddingOf, mismatch } from './embedding.js';
import type { Chunk, Collection, Job, KnowledgeIndex } from './index/index.js';
import type { Knowledge } from './knowledge.js';
import { readChunks } from './reading/index.js';
import { type Checkpoint, checkpointOf, contentOf, errorText, isText, recipeOf } from './uploads.js';

const maxAttempts = 30;
/** A crash wastes at most about this many embeddings. */
const chunksAtOnce = 40;
/** After this many attempts together, one of the documents may be the cause. */
const attemptsTogether = 2;

export interface IngestionParts {
  readonly index: KnowledgeIndex;
  readonly logger: Logger;
  readonly tracer: Tracer;
  /** Told that a base's model takes no calls for now. */
  readonly pause: (base: string, error: GatewayError) => void;
}

/** One job, and how much of it the index has. */
interface Task {
  readonly job: Job;
  readonly stop: AbortController;
  staged: number;
  checkpoint: Checkpoint;
}

interface Piece {
  readonly task: Task;
  readonly chunks: readonly Chunk[];
  readonly checkpoint: Checkpoint;
}

const isLive = ({ stop }: Task): boolean => !stop.signal.aborted;

/** Reads, embeds, stages and publishes the jobs of one take. Short texts share their calls to the model and the index. */
export class Ingestion {
  private readonly tasks: Task[];
  private readonly stopped = new AbortController();
  private pieces: Piece[] = [];
  private read: Task[] = [];

  constructor(
    private readonly parts: IngestionParts,
    private readonly knowledge: Knowledge,
    private readonly collection: Collection,
    jobs: readonly Job[],
  ) {
    const recipe = recipeOf(knowledge.base(collection.base));
    this.tasks = jobs.map((job) => {
      const kept = checkpointOf(job);
      // The index drops what is staged when the embedding model changes.
      const resumes = job.reembed || (kept.recipe === recipe && kept.report?.chunks === job.staged);
      const checkpoint = resumes ? kept : { recipe, hash: job.hash, attempts: kept.attempts };
      return { job, stop: new AbortController(), staged: resumes ? job.staged : 0, checkpoint };
    });
  }

  get held(): Job[] {
    return this.tasks.filter(isLive).map(({ job }) => job);
  }

  /** Stops work on every job but these. */
  keep(tokens: readonly string[]): void {
    for (const { job, stop } of this.tasks) if (!tokens.includes(job.token)) stop.abort();
    if (tokens.length === 0) this.stopped.abort();
  }

  async run(): Promise<void> {
    for (const task of this.tasks) {
      // A file may take minutes, for which nothing else is to wait.
      const alone = !(isText(task.job) || task.job.reembed) || (task.checkpoint.attempts ?? 0) >= attemptsTogether;
      if (alone) await this.flush();
      try {
        for await (const piece of task.job.reembed ? this.keptText(task) : this.newText(task)) {
          this.pieces.push(piece);
          if (alone || this.pieces.flatMap(({ chunks }) => chunks).length >= chunksAtOnce) await this.flush();
          task.stop.signal.throwIfAborted();
        }
        this.read.push(task);
      } catch (error) {
        await this.giveUp([task], error);
      }
      await (alone ? this.flush() : nextTick());
    }
    await this.flush();
  }

  private async *newText(task: Task): AsyncGenerator<Piece> {
    const { job, stop, checkpoint } = task;
    const settings = this.knowledge.base(this.collection.base);
    const { chunk_size: chunkSize, chunk_overlap: chunkOverlap = chunkSize >> 3 } = settings;
    const model = settings.vision && !isText(job) ? this.knowledge.models.get(settings.vision) : undefined;
    const vision = model && { model, span: this.span() };
    const options = { chunkSize, chunkOverlap, vision, signal: stop.signal, resume: checkpoint.report };
    try {
      for await (const { chunks, report } of readChunks(contentOf(job), options))
        yield { task, chunks, checkpoint: { recipe: checkpoint.recipe, hash: checkpoint.hash, report } };
    } finally {
      vision?.span.end({});
    }
  }

  private async *keptText(task: Task): AsyncGenerator<Piece> {
    const { recipe, hash, report } = task.checkpoint;
    for (let from = task.staged, more = true; more; from += chunksAtOnce) {
      const chunks = await this.parts.index.chunks(this.collection, task.job.id, { from, limit: chunksAtOnce });
      more = chunks.length === chunksAtOnce;
      yield { task, chunks, checkpoint: { recipe, hash, report } };
    }
  }

  /** The parent of calls to a model, which then count toward the tenant's budget. */
  private span(): Span {
    const { base } = this.collection;
    const tenant = tenantOf(this.collection, this.knowledge.base(base));
    const scope = { tenant, sessionId: '', runId: '', agent: '' };
    const trace = { traceId: randomHex(32), sampled: true };
    return new Span(this.parts.tracer, scope, { kind: 'retrieval', base, tracing: false }, trace);
  }

  private async flush(): Promise<void> {
    await this.stage(this.pieces.splice(0));
    const whole = this.read.splice(0).filter(isLive);
    if (whole.length === 0) return;
    try {
      await this.parts.index.publish(whole.map(({ job }) => job));
      for (const { stop } of whole) stop.abort();
    } catch (error) {
      await this.giveUp(whole, error);
    }
  }

  private async stage(all: readonly Piece[]): Promise<void> {
    const pieces = all.filter(({ task }) => isLive(task));
    const tasks = [...new Set(pieces.map(({ task }) => task))];
    if (tasks.length === 0) return;
    try {
      await this.embedAndStage(pieces);
    } catch (error) {
      if (tasks.length === 1 || isPassing(GatewayError.from(error))) return this.giveUp(tasks, error);
      // One text that the model refuses must not fail its neighbours.
      for (const one of tasks) await this.stage(pieces.filter(({ task }) => task === one));
    }
  }

  private async embedAndStage(pieces: readonly Piece[]): Promise<void> {
    const embedding = embeddingOf(this.knowledge, this.collection.base);
    const texts = pieces.flatMap(({ task: { job }, chunks }) =>
      chunks.map(({ text }) => (job.title === job.id ? text : `${job.title}\n${text}`)),
    );
    // What the operator sets off, by a shared base or another model, must not use up a tenant's day.
    const charged = embedding && this.collection.tenant !== '' && !pieces.every(({ task }) => task.job.reembed);
    const span = charged ? this.span() : undefined;
    const vectors = (
      await embedding?.documents(texts, { signal: this.stopped.signal, span }).finally(() => span?.end({}))
    )?.values();
    const ends = new Map<Task, number>();
    const batches = pieces.map(({ task, chunks, checkpoint }) => {
      const from = ends.get(task) ?? task.staged;
      ends.set(task, from + chunks.length);
      const embedded = chunks.map(({ text, page, image }) => ({ text, page, image, vector: vectors?.next().value }));
      return { job: task.job, from, chunks: embedded, report: JSON.stringify(checkpoint) };
    });
    const held = await this.parts.index.stage(batches, embedding?.model);
    for (const { task, chunks, checkpoint } of pieces) {
      Object.assign(task, { staged: task.staged + chunks.length, checkpoint });
      if (!held.includes(task.job.token)) task.stop.abort();
    }
  }

  /** Hands the jobs back for a later attempt, or fails them. */
  private async giveUp(tasks: readonly Task[], cause: unknown): Promise<void> {
    const { index, logger, pause } = this.parts;
    const { base } = this.collection;
    const error = explained(GatewayError.from(cause), base);
    if (error.backOff) pause(base, error);
    for (const { job, stop, staged, checkpoint } of tasks.filter(isLive)) {
      stop.abort();
      const attempts = (checkpoint.attempts ?? 0) + 1;
      // While replicas change models, one that still has the old must leave the job to the others.
      if ((isPassing(error) || (job.reembed && error.error === 'embedding_mismatch')) && attempts < maxAttempts) {
        const report = JSON.stringify({ ...checkpoint, attempts, error: errorText(error) });
        await index.stage([{ job, from: staged, chunks: [], report }]);
        await index.release([job], Math.max(Math.min(250 * 2 ** attempts, 60_000), error.retryAfterMs ?? 0));
      } else {
        const fields = { knowledge: base, document_id: job.id, error: error.error };
        logger.warn(error.status === 500 ? { ...fields, err: error.cause } : fields, 'A document was not indexed');
        await index.fail(job, errorText(error));
      }
    }
  }
}

const isPassing = ({ status, error }: GatewayError): boolean =>
  status === 503 || (status === 429 && error !== 'budget_exhausted');

function explained(error: GatewayError, base: string): GatewayError {
  if (error.error === 'embedding_mismatch') return mismatch(base);
  if (error.error !== 'context_overflow') return error;
  return new GatewayError(error.error, `${error.message} Lower the base's chunk_size.`);
}
