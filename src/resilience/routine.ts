import type { Logger } from '../core/logger.js';
import { type BackOff, backOffMs } from './waiting.js';

export interface Chore {
  /** Without it, there is one round. */
  readonly everyMs?: number;
  /** In its place, after a round that failed or came too early. */
  readonly retry?: BackOff;
  /** The message of its error has to be fit for the log. */
  work(): Promise<void>;
  afterRound(reason: string | undefined): void;
}

/** Does a chore again and again, one round at a time. */
export class Routine {
  /** The latest round. It never rejects. */
  round: Promise<void> = Promise.resolve();
  /** Why the latest round failed. */
  reason?: string;
  /** Set between two rounds. */
  private timer?: NodeJS.Timeout;
  private retries = 0;
  private outdated = false;
  private stopped = false;

  constructor(private readonly chore: Chore) {}

  start(): this {
    this.timer = undefined;
    this.outdated = false;
    this.round = this.run();
    return this;
  }

  /** Something has changed since the latest round began, so the next one comes as soon as a retry would. */
  hurry(): void {
    const isResting = this.timer && !this.outdated && this.reason === undefined;
    this.outdated = true;
    if (isResting) this.schedule();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    const reason = await this.chore.work().then(
      () => undefined,
      (error: unknown) => (error as Error).message,
    );
    if (this.stopped) return;
    this.reason = reason;
    this.chore.afterRound(reason);
    this.schedule();
  }

  private schedule(): void {
    const { everyMs, retry } = this.chore;
    clearTimeout(this.timer);
    if (this.stopped || everyMs === undefined) return;
    const early = retry && (this.outdated || this.reason !== undefined);
    this.timer = setTimeout(() => this.start(), early ? backOffMs(this.retries, retry) : everyMs).unref();
    this.retries = early ? this.retries + 1 : 0;
  }
}

/** Logs each new reason for an outage once, however often it is met, and then the outage's end. */
export function outageLog(
  logger: Logger,
  about: Record<string, unknown>,
  messages: { readonly failing: string; readonly recovered: string },
): Chore['afterRound'] {
  let earlier: string | undefined;
  return (reason) => {
    if (reason === earlier) return;
    earlier = reason;
    if (reason === undefined) logger.info(about, messages.recovered);
    else logger.warn({ ...about, reason }, messages.failing);
  };
}
