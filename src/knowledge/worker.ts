import { EventEmitter, once } from 'node:events';
import type { GatewayError } from '../core/errors.js';
import { Ingestion, type IngestionParts } from './ingestion.js';
import type { Knowledge } from './knowledge.js';
import { memoryBase } from './service.js';

const lanes = 3;
const idleMs = 1000;
const takeAtMost = { limit: 200, maxBytes: 2 * 1024 * 1024 };

/** Takes the index's jobs under a lease, on every replica. */
export class IngestionWorker {
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly running = new Map<Ingestion, { readonly base: string; readonly done: Promise<void> }>();
  private readonly pauses = new Map<string, { readonly until: number; readonly error: GatewayError }>();
  private loop?: Promise<void>;
  private woken = false;
  private stopping = false;
  private failing = false;

  constructor(
    private readonly parts: Omit<IngestionParts, 'pause'>,
    /** Throws while this replica may not use the index. */
    private readonly current: () => Promise<Knowledge>,
  ) {}

  start(): void {
    this.loop ??= this.work();
  }

  wake(): void {
    this.woken = true;
    this.events.emit('wake');
  }

  /** Resolves when a take has ended here, or after a while, since another replica's are not heard of. */
  progress(): Promise<void> {
    return this.next('progress', 250);
  }

  /** Why this replica takes no jobs of a base for now. */
  outage(base: string): GatewayError | undefined {
    const pause = this.pauses.get(base);
    return pause && pause.until > Date.now() ? pause.error : undefined;
  }

  /** Resolves when the jobs now under way have ended. */
  async settled(): Promise<void> {
    await Promise.all(Array.from(this.running.values(), ({ done }) => done));
  }

  /** Hands the jobs under way to other replicas, with what is staged. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.wake();
    await this.loop;
    const held = [...this.running.keys()].flatMap((ingestion) => ingestion.held);
    for (const ingestion of this.running.keys()) ingestion.keep([]);
    await this.settled();
    if (held.length > 0) await this.parts.index.release(held, 0).catch(this.report);
  }

  private async work(): Promise<void> {
    while (!this.stopping) {
      this.woken = false;
      const found = await this.take().catch(this.report);
      if (!found && !(this.woken as boolean)) await this.next('wake', idleMs);
    }
  }

  private async take(): Promise<boolean> {
    const knowledge = await this.current();
    // A run waits for the memory that it stores, so memories have lanes of their own.
    const busy = (memories: boolean): boolean =>
      [...this.running.values()].filter(({ base }) => (base === memoryBase) === memories).length >= lanes;
    const bases = [...knowledge.names, memoryBase].filter((base) => !this.outage(base) && !busy(base === memoryBase));
    const leaseMs = knowledge.settings.file.sessions.lease;
    const jobs = bases.length > 0 ? await this.parts.index.take({ bases, leaseMs, ...takeAtMost }) : [];
    this.failing = false;
    const collection = jobs[0]?.collection;
    if (!collection) return false;
    const ingestion = new Ingestion({ ...this.parts, pause: this.pause }, knowledge, collection, jobs);
    this.running.set(ingestion, { base: collection.base, done: this.hold(ingestion, leaseMs) });
    return true;
  }

  private async hold(ingestion: Ingestion, leaseMs: number): Promise<void> {
    const renew = (): void =>
      void this.parts.index.renew(ingestion.held, leaseMs).then((tokens) => ingestion.keep(tokens), this.report);
    const timer = setInterval(renew, leaseMs / 3);
    // What an outage of the index leaves unfinished is taken again when its lease lapses.
    await ingestion.run().catch(this.report);
    clearInterval(timer);
    this.running.delete(ingestion);
    this.events.emit('progress');
    this.wake();
  }

  private async next(event: string, timeoutMs: number): Promise<void> {
    await once(this.events, event, { signal: AbortSignal.timeout(timeoutMs) }).catch(() => undefined);
  }

  private readonly pause = (base: string, error: GatewayError): void =>
    void this.pauses.set(base, { error, until: Date.now() + (error.retryAfterMs ?? idleMs) });

  private readonly report = (error: unknown): void => {
    if (!this.failing) this.parts.logger.error({ err: error }, 'Documents cannot be indexed for now');
    this.failing = true;
  };
}
