import CircuitBreaker from 'opossum';
import type { BreakerVitals } from './vitals.js';

export interface CircuitPolicy {
  /** Opens after this many failures in a row. */
  readonly failures?: number;
  /** Opens when this share of the last `window` calls failed. */
  readonly rate?: number;
  readonly window?: number;
  /** How long it stays open before one call may probe, in milliseconds. */
  readonly reset: number;
}

/** A call that was cancelled, for one, proves nothing. */
export type Verdict = 'healthy' | 'failed' | 'inconclusive';

/**
 * The state of a breaker. opossum keeps the state and the reset timer. Calls do not go through its `fire`, which
 * cannot count failures in a row and has no verdict for a call that proves nothing.
 */
export class Circuit {
  /** When the next probe may go. */
  retryAt = 0;
  private readonly state: CircuitBreaker;
  private inARow = 0;
  private recent: Verdict[] = [];
  private probing = false;

  constructor(
    private readonly policy: CircuitPolicy,
    private readonly onChange: (state: 'open' | 'closed') => void,
  ) {
    const options = { resetTimeout: policy.reset, timeout: false, enableSnapshots: false } as const;
    this.state = new CircuitBreaker(() => Promise.resolve(), options);
  }

  get closed(): boolean {
    return this.state.closed;
  }

  get position(): BreakerVitals['state'] {
    return this.state.halfOpen ? 'half_open' : this.closed ? 'closed' : 'open';
  }

  /** Nothing when the call must not be made. Otherwise call the result once, with how it went. */
  admit(): ((verdict: Verdict) => void) | undefined {
    if (this.state.opened || this.probing) return undefined;
    if (!this.state.halfOpen) return (verdict) => this.count(verdict);
    this.probing = true;
    return (verdict) => {
      this.probing = false;
      if (verdict === 'failed') this.open();
      if (verdict !== 'healthy') return;
      this.state.close();
      this.onChange('closed');
    };
  }

  shutdown(): void {
    this.state.shutdown();
  }

  /** Once it is open, only the probe counts: calls that were already under way bring old news. */
  private count(verdict: Verdict): void {
    if (verdict === 'inconclusive' || !this.closed) return;
    const { failures = Infinity, rate, window = 1 } = this.policy;
    this.inARow = verdict === 'failed' ? this.inARow + 1 : 0;
    if (this.recent.push(verdict) > window) this.recent.shift();
    const tooOften =
      rate !== undefined &&
      this.recent.length === window &&
      this.recent.filter((one) => one === 'failed').length / window >= rate;
    if (this.inARow >= failures || tooOften) this.open();
  }

  private open(): void {
    this.inARow = 0;
    this.recent = [];
    this.retryAt = Date.now() + this.policy.reset;
    this.state.open();
    this.onChange('open');
  }
}
