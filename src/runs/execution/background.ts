import { GatewayError } from '../../core/errors.js';
import type { Jobs } from '../../store/jobs.js';
import type { Executor } from './executor.js';
import { keyOf, numberedId, readNumberedId } from '../ids.js';
import type { SessionRecord } from '../session/record.js';
import { takeTurn } from '../session/upkeep.js';

export interface BackgroundSettings {
  readonly concurrency: number;
  readonly max_queued: number;
}

/** Gives background runs a line and workers of their own, so that a batch does not starve chat. */
export class Background {
  constructor(
    private readonly jobs: Jobs,
    private readonly executor: Executor,
    private readonly settings: BackgroundSettings,
  ) {}

  start(): void {
    this.jobs.start(this.settings.concurrency, (id) => this.work(id));
  }

  stop(): Promise<void> {
    return this.jobs.stop();
  }

  async refusal(): Promise<GatewayError | undefined> {
    const { max_queued: limit } = this.settings;
    if ((await this.jobs.waiting()) < limit) return undefined;
    const message = `${limit} background runs are already queued (background.max_queued). Submit it again later.`;
    return new GatewayError('background_queue_full', message, { retryAfterMs: 5000 });
  }

  /** Makes a job for the session's first run, if it needs one. Should that fail, the sweeper comes back to it. */
  async schedule({ runs: [head] }: SessionRecord): Promise<void> {
    if (!head?.background || head.status !== 'queued') return;
    await this.jobs.add(numberedId(head.id, head.attempts ?? 0)).catch(() => undefined);
  }

  private async work(id: string): Promise<void> {
    const job = readNumberedId(id);
    if (!job) return;
    const { execution } = await this.executor.update(keyOf(job.runId), ({ record }, moment) =>
      takeTurn(record, job.runId, moment, job.index),
    );
    await execution?.outcome;
  }
}
