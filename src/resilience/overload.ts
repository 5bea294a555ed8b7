import { GatewayError } from '../core/errors.js';

const sampleMs = 50;
/** Refusals begin at the first delay of the event loop, and take every new run at the second. */
const [lateMs, hopelessMs] = [100, 300];
/** A burst of this many runs is worked off, however late that makes the loop. */
export const maxBurst = 1000;
const burstRegainedPerSample = 5;

/** Turns new runs away while this process is too busy to finish those that it has. */
export class Overload {
  /** Made once, since it has to be cheap. */
  private readonly error = new GatewayError('overloaded', 'This replica is overloaded. Try again, or add replicas.', {
    retryAfterMs: 1000,
  });
  private readonly timer = setInterval(() => this.sample(), sampleMs).unref();
  private sampledAt = performance.now();
  /** Smoothed, so that one stall counts for little. */
  private delayMs = 0;
  private burstLeft = maxBurst;
  private accepted = 0;
  private acceptingSince?: number;

  /**
   * Node accepts one connection in each turn of its loop. So the loop can be on time while callers pile up in front of
   * the socket, and the only sign of it is that no turn goes without a new connection.
   */
  readonly noteConnection = (): void => {
    this.accepted++;
    if (this.acceptingSince !== undefined) return;
    this.acceptingSince = performance.now();
    const watch = (seen: number): void => {
      if (seen === this.accepted) this.acceptingSince = undefined;
      else setImmediate(watch, this.accepted);
    };
    setImmediate(watch, -1);
  };

  refusal(): GatewayError | undefined {
    const delayMs = this.behindMs;
    if (delayMs <= lateMs) return undefined;
    if (this.burstLeft === 0) return Math.random() * (hopelessMs - lateMs) < delayMs - lateMs ? this.error : undefined;
    this.burstLeft--;
    return undefined;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private get behindMs(): number {
    return Math.max(this.delayMs, this.sampledAt - (this.acceptingSince ?? Infinity));
  }

  private sample(): void {
    const now = performance.now();
    const delayMs = Math.min(now - this.sampledAt - sampleMs, hopelessMs * 1.5);
    this.delayMs += (delayMs - this.delayMs) / 5;
    this.sampledAt = now;
    if (this.behindMs <= lateMs) this.burstLeft = Math.min(this.burstLeft + burstRegainedPerSample, maxBurst);
  }
}
