import { randomUUID } from 'node:crypto';
import { GatewayError } from '../../core/errors.js';
import type { KnowledgeIndex } from '../index/index.js';
import { emptyTally, type Synchroniser } from './synchronise.js';
import type { SyncView, Tally } from './view.js';

const [leaseMs, noteMs] = [30_000, 2000];
const failuresShown = 1000;

/** Each base's latest round is the metadata of a document here, where every replica reads it and no worker looks. */
const rounds = { base: ':sources', tenant: '' };

export interface FollowingOptions {
  readonly base: string;
  readonly everyMs: number;
  readonly index: Pick<KnowledgeIndex, 'lease' | 'enqueue' | 'documents'>;
  readonly synchroniser: Pick<Synchroniser, 'run'>;
  /** Told of each round's end, and of a round that could not begin. */
  readonly report: (outcome: { view?: SyncView; error?: unknown }) => void;
}

function viewOf(status: SyncView['status'], tally: Tally, startedAt: string | null, error?: unknown): SyncView {
  return {
    status,
    started: false,
    error_message: error === undefined ? null : GatewayError.from(error).message,
    ...tally,
    failed: tally.failures.length,
    failures: tally.failures.slice(0, failuresShown),
    started_at: startedAt,
    finished_at: status === 'done' || status === 'failed' ? new Date().toISOString() : null,
  };
}

const interrupted = (): GatewayError =>
  new GatewayError('knowledge_unavailable', 'The synchronisation was interrupted. The next one goes on from there.');

/** Synchronises one base at once and then at intervals, on one replica at a time. */
export class Following {
  private readonly closing = new AbortController();
  private readonly running = new Set<Promise<unknown>>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly options: FollowingOptions) {
    this.tick(true);
  }

  async view(): Promise<SyncView> {
    const { base, index } = this.options;
    const [noted] = await index.documents(rounds, { ids: [base], limit: 1 });
    if (!noted) return viewOf('none', emptyTally(), null);
    const view = noted.metadata as unknown as SyncView;
    const abandoned = view.status === 'running' && Date.now() - noted.updatedAt > leaseMs;
    return abandoned ? { ...view, status: 'failed', error_message: interrupted().message } : view;
  }

  /** Resolves once a round is under way, here or elsewhere. `retry` also queues unchanged files that failed. */
  async start(retry: boolean): Promise<SyncView> {
    const { base, index } = this.options;
    const holder = randomUUID();
    const hold = (ms: number): Promise<boolean> => index.lease(`source:${base}`, holder, ms);
    if (this.closing.signal.aborted || !(await hold(leaseMs))) return this.view();
    const [tally, startedAt] = [emptyTally(), new Date().toISOString()];
    const view = viewOf('running', tally, startedAt);
    await this.note(view);
    this.track(this.round(tally, startedAt, retry, hold));
    return { ...view, started: true };
  }

  async close(): Promise<void> {
    this.closing.abort(interrupted());
    clearTimeout(this.timer);
    while (this.running.size > 0) await Promise.all(this.running);
  }

  private track(work: Promise<unknown>): void {
    const settled = work.catch((error: unknown) => this.options.report({ error }));
    this.running.add(settled);
    void settled.then(() => this.running.delete(settled));
  }

  /** The first round does not wait its turn, because the configuration may name another source than before. */
  private tick(first = false): void {
    const { everyMs } = this.options;
    const startIfDue = async (): Promise<unknown> => {
      const last = first ? null : (await this.view()).started_at;
      return (last && Date.now() - Date.parse(last) < everyMs / 2) || this.start(false);
    };
    this.track(startIfDue());
    this.timer = setTimeout(() => this.tick(), everyMs).unref();
  }

  private note(view: SyncView): Promise<unknown> {
    const { base: id, index } = this.options;
    const record = { id, title: id, metadata: { ...view }, mediaType: '', hash: '', bytes: Buffer.alloc(0) };
    return index.enqueue(rounds, [record]);
  }

  private async round(
    tally: Tally,
    startedAt: string,
    retry: boolean,
    hold: (ms: number) => Promise<boolean>,
  ): Promise<void> {
    const lost = new AbortController();
    const keepUp = async (): Promise<void> => {
      if (await hold(leaseMs)) await this.note(viewOf('running', tally, startedAt));
      else lost.abort(interrupted());
    };
    let noting = Promise.resolve();
    const timer = setInterval(
      () => void (noting = noting.then(keepUp).catch((error: unknown) => lost.abort(error))),
      noteMs,
    );
    const signal = AbortSignal.any([this.closing.signal, lost.signal]);
    const error = await this.options.synchroniser.run({ tally, signal, retry }).catch((thrown: unknown) => thrown);
    clearInterval(timer);
    await noting;
    const view = viewOf(error === undefined ? 'done' : 'failed', tally, startedAt, error);
    if (!this.closing.signal.aborted) this.options.report({ view, error });
    if (await hold(leaseMs)) await this.note(view);
    await hold(0);
  }
}
