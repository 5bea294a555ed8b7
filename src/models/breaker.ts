import CircuitBreaker from 'opossum';
import type { ModelSettings } from '../config/model-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { isFailure, type Generate } from './call.js';

/**
 * Stops calling an upstream after some failures in a row. opossum keeps the state and the reset timer. Calls do not
 * go through its `fire`, which counts a percentage and has no verdict for a call that proves nothing, such as one
 * that was cancelled or refused with a 400.
 */
export class Breaker {
  private readonly circuit: CircuitBreaker;
  private failures = 0;
  private probing = false;
  private retryAt = 0;

  constructor(
    private readonly model: string,
    private readonly settings: ModelSettings['breaker'],
    private readonly logger: Logger,
  ) {
    const options = { name: model, resetTimeout: settings.reset, timeout: false, enableSnapshots: false } as const;
    this.circuit = new CircuitBreaker(() => Promise.resolve(), options);
  }

  guard(next: Generate): Generate {
    return async (call) => {
      if (this.circuit.opened || this.probing) throw this.refusal();
      const probe = this.circuit.halfOpen;
      if (probe) this.probing = true;
      try {
        const answer = await next(call);
        this.succeeded(probe);
        return answer;
      } catch (error) {
        if (!isFailure(error, 'upstream_unavailable')) throw error;
        this.failed(probe);
        throw this.circuit.closed ? error : this.refusal(error);
      } finally {
        if (probe) this.probing = false;
      }
    };
  }

  close(): void {
    this.circuit.shutdown();
  }

  private succeeded(probe: boolean): void {
    this.failures = 0;
    if (!probe) return;
    this.circuit.close();
    this.logger.info({ model: this.model }, 'The breaker closed: the model answers again');
  }

  /** Once it is open, only the probe counts: calls that were already under way bring old news. */
  private failed(probe: boolean): void {
    const opens = probe || (this.circuit.closed && ++this.failures >= this.settings.failures);
    if (!opens) return;
    this.retryAt = Date.now() + this.settings.reset;
    this.circuit.open();
    this.logger.error({ model: this.model, reset_ms: this.settings.reset }, 'The breaker opened: the model is failing');
  }

  private refusal(cause?: GatewayError): GatewayError {
    const message = cause?.message ?? `Model "${this.model}" keeps failing, so its breaker is open. Try again later.`;
    const retryAfterMs = Math.max(this.retryAt - Date.now(), cause?.retryAfterMs ?? 0, 1000);
    return new GatewayError('upstream_unavailable', message, { cause: cause?.cause, retryAfterMs, backOff: true });
  }
}
