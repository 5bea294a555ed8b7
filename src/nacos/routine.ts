import type { Logger } from '../core/logger.js';

export interface Chore {
  readonly service: string;
  readonly everyMs: number;
  /** Logged once for each reason, however often it fails. */
  readonly failing: string;
  readonly recovered: string;
  work(): Promise<void>;
}

/** Does a chore now, and again and again, one round at a time. */
export class Routine {
  /** The latest round. It never rejects. */
  round: Promise<void>;
  /** Why the latest round failed. */
  reason?: string;
  private timer?: NodeJS.Timeout;
  private stopped = false;

  constructor(
    private readonly chore: Chore,
    private readonly logger: Logger,
  ) {
    this.round = this.run();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    const { service, everyMs, failing, recovered } = this.chore;
    const reason = await this.chore.work().then(
      () => undefined,
      (error: unknown) => (error as Error).message,
    );
    if (this.stopped) return;
    if (reason && reason !== this.reason) this.logger.warn({ service, reason }, failing);
    if (!reason && this.reason) this.logger.info({ service }, recovered);
    this.reason = reason;
    this.timer = setTimeout(() => void (this.round = this.run()), everyMs).unref();
  }
}
