import { randomUUID } from 'node:crypto';
import { GatewayError } from '../../core/errors.js';
import type { KnowledgeIndex } from '../index/index.js';
import { emptyTally, type Synchroniser } from './synchronise.js';
import type { SyncView, Tally } from './view.js';

const [leaseMs, noteMs] = [30_000, 2000];
const failuresShown = 1000;

/** Keeps the base's lease for so long, with the round's state as its note. False when another has taken it. */
type Hold = (ms: number, view: SyncView) => Promise<boolean>;

export interface FollowingOptions {
  readonly base: string;
  readonly everyMs: number;
  readonly index: Pick<KnowledgeIndex, 'lease' | 'note'>;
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
    const note = await index.note(`source:${base}`);
    if (!note) return viewOf('none', emptyTally(), null);
    // An older gateway's note lacks some fields.
    const view = { ...viewOf('none', emptyTally(), null), ...(JSON.parse(note.text) as Partial<SyncView>) };
    const abandoned = view.status === 'running' && !note.held;
    return abandoned ? { ...view, status: 'failed', error_message: interrupted().message } : view;
  }

  /** Resolves once a round is under way, here or elsewhere. `retry` also queues unchanged files that failed. */
  async start(retry: boolean): Promise<SyncView> {
    const { base, index } = this.options;
    const holder = randomUUID();
    const hold: Hold = (ms, view) => index.lease(`source:${base}`, holder, ms, JSON.stringify(view));
    const [tally, startedAt] = [emptyTally(), new Date().toISOString()];
    const view = viewOf('running', tally, startedAt);
    if (this.closing.signal.aborted || !(await hold(leaseMs, view))) return this.view();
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

  private async round(tally: Tally, startedAt: string, retry: boolean, hold: Hold): Promise<void> {
    const lost = new AbortController();
    const keepUp = async (): Promise<void> => {
      if (!(await hold(leaseMs, viewOf('running', tally, startedAt)))) lost.abort(interrupted());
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
    await hold(0, view);
  }
}
