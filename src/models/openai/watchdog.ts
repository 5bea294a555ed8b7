import type { ModelSettings } from '../../config/model-schema.js';
import type { UpstreamCall } from '../call.js';

const shortestPatienceMs = 10_000;
const usualGapMs = 120_000;

/** An upstream that has been silent this long when the run's time is up has hung; it was not merely asked late. */
const hungAfterMs = 30_000;

/** Keeps an attempt's three time limits on one timer, which output does not have to reset. */
export class Watchdog {
  firstOutputMs?: number;
  private readonly startedAt = Date.now();
  private lastOutputAt = this.startedAt;
  private readonly firstTokenMs: number;
  private readonly gapMs: number;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly timeouts: ModelSettings['timeouts'],
    private readonly call: UpstreamCall,
    private readonly expire: (reason: string) => void,
  ) {
    // Silence may be thought. Giving up on it helps only if another model can use the time that is left.
    const share = ((call.deadline - this.startedAt) * 2) / 3;
    const patience = call.hasFallback ? Math.max(share, shortestPatienceMs) : Infinity;
    this.firstTokenMs = timeouts.first_token ?? patience;
    this.gapMs = timeouts.between_tokens ?? Math.min(patience, usualGapMs);
    this.checkAfter(Math.min(this.firstTokenMs, timeouts.total));
  }

  get hungUntilDeadline(): boolean {
    const now = Date.now();
    return now - this.lastOutputAt >= hungAfterMs && now >= this.call.deadline - 1000;
  }

  noteOutput(): void {
    this.lastOutputAt = Date.now();
    this.firstOutputMs ??= this.lastOutputAt - this.startedAt;
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private readonly check = (): void => {
    const now = Date.now();
    const { total } = this.timeouts;
    const [setting, silenceMs] =
      this.firstOutputMs === undefined ? ['first_token', this.firstTokenMs] : ['between_tokens', this.gapMs];
    const silenceLeft = this.lastOutputAt + silenceMs - now;
    const totalLeft = this.startedAt + total - now;
    if (totalLeft <= 0) this.expire(`did not finish within ${seconds(total)} (timeouts.total)`);
    else if (silenceLeft <= 0) this.expire(`was silent for ${seconds(silenceMs)} (timeouts.${setting})`);
    else this.checkAfter(Math.min(silenceLeft, totalLeft));
  };

  /** Never sleeps longer than the gap, which starts to apply at the first output. */
  private checkAfter(milliseconds: number): void {
    const wait = Math.min(milliseconds, this.gapMs);
    // Whole seconds, where the limit allows, let calls share one of Node's timer lists.
    this.timer = setTimeout(this.check, wait > 1000 ? wait - (wait % 1000) : wait);
  }
}

function seconds(milliseconds: number): string {
  return `${Math.round(milliseconds / 100) / 10}s`;
}
