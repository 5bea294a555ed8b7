import { GatewayError } from '../core/errors.js';

const sampleMs = 50;
/** Refusals begin at the first delay of the event loop, and take every new run at the second. */
const [lateMs, hopelessMs] = [100, 300];
/** With fewer runs at work, or fewer connections in a row, it is not they that make the loop late. */
export const minRunsToShed = 200;
/** Longer than a burst of some thousand connections takes. */
export const maxAcceptingMs = 2000;

/** Turns new runs away while this process is too busy to finish those that it has. */
export class Overload {
  /** Made once, since it has to be cheap. */
  private readonly error = new GatewayError('overloaded', 'This replica is overloaded. Try again, or add replicas.', {
    retryAfterMs: 1000,
  });
  private readonly timer = setInterval(() => this.sample(), sampleMs).unref();
  private sampledAt = performance.now();
  /** Smoothed, so that one stall refuses nothing. */
  private delayMs = 0;
  private accepted = 0;
  private acceptingSince?: number;

  /**
   * Node accepts one connection in each turn of its loop. So the loop can be on time while callers pile up in front of
   * the socket, and the only sign of it is that no turn goes without a new connection.
   */
  readonly noteConnection = (): void => {
    this.accepted++;
    if (this.acceptingSince !== undefined) return;
    this.accepted = 1;
    this.acceptingSince = performance.now();
    const watch = (seen: number): void => {
      if (seen === this.accepted) this.acceptingSince = undefined;
      else setImmediate(watch, this.accepted);
    };
    setImmediate(watch, -1);
  };

  refusal(running: number): GatewayError | undefined {
    const acceptingMs = this.sampledAt - (this.acceptingSince ?? Infinity);
    if (acceptingMs > maxAcceptingMs && this.accepted >= minRunsToShed) return this.error;
    if (this.delayMs <= lateMs || running < minRunsToShed) return undefined;
    return Math.random() < (this.delayMs - lateMs) / (hopelessMs - lateMs) ? this.error : undefined;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private sample(): void {
    const now = performance.now();
    const delayMs = Math.min(now - this.sampledAt - sampleMs, hopelessMs * 1.5);
    this.delayMs += (delayMs - this.delayMs) / 5;
    this.sampledAt = now;
  }
}
