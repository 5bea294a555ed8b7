import type { ModelSettings } from '../config/model-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { Circuit } from '../resilience/circuit.js';
import type { BreakerVitals } from '../resilience/vitals.js';
import { isFailure, type Send, type UpstreamCall } from './call.js';

/** Stops calling an upstream after some failures in a row. A cancelled call or a 400 proves nothing. */
export class Breaker {
  private readonly circuit: Circuit;

  constructor(
    private readonly model: string,
    settings: ModelSettings['breaker'],
    logger: Logger,
  ) {
    this.circuit = new Circuit(settings, (state) => {
      if (state === 'closed') logger.info({ model }, 'The breaker closed: the model answers again');
      else logger.error({ model, reset_ms: settings.reset }, 'The breaker opened: the model is failing');
    });
  }

  get vitals(): BreakerVitals {
    return { kind: 'model', name: this.model, state: this.circuit.position };
  }

  guard<Request extends UpstreamCall, Reply>(next: Send<Request, Reply>): Send<Request, Reply> {
    return async (call) => {
      const report = this.circuit.admit();
      if (!report) throw this.refusal();
      try {
        const answer = await next(call);
        report('healthy');
        return answer;
      } catch (error) {
        const failed = isFailure(error, 'upstream_unavailable');
        report(failed ? 'failed' : 'inconclusive');
        throw failed && !this.circuit.closed ? this.refusal(error) : error;
      }
    };
  }

  close(): void {
    this.circuit.shutdown();
  }

  private refusal(cause?: GatewayError): GatewayError {
    const message = cause?.message ?? `Model "${this.model}" keeps failing, so its breaker is open. Try again later.`;
    const retryAfterMs = Math.max(this.circuit.retryAt - Date.now(), cause?.retryAfterMs ?? 0, 1000);
    return new GatewayError('upstream_unavailable', message, { cause: cause?.cause, retryAfterMs, backOff: true });
  }
}
