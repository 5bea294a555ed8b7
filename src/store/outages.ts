import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';

// A full store takes reads and refuses writes, so one success does not end an outage.
const calmMs = 2000;

/** Turns a store's failures into the callers' error, with one log line when they begin and one when they end. */
export class Outages {
  private lastFailureAt?: number;

  constructor(
    private readonly subject: string,
    private readonly logger: Logger,
  ) {}

  failed(failure: unknown): GatewayError {
    // Only the message is kept: a driver's error also holds the command's arguments, and so prompts and passwords.
    const cause = new Error(failure instanceof Error ? failure.message : String(failure));
    if (this.lastFailureAt === undefined) {
      this.logger.error(
        { cause: cause.message },
        `${this.subject} is unavailable. Requests get a 503 until it is back.`,
      );
    }
    this.lastFailureAt = Date.now();
    return storeUnavailable(cause);
  }

  succeeded(): void {
    if (this.lastFailureAt === undefined || Date.now() - this.lastFailureAt < calmMs) return;
    this.lastFailureAt = undefined;
    this.logger.info({}, `${this.subject} is available again.`);
  }
}

export function storeUnavailable(cause: Error): GatewayError {
  const message = 'The session store is unavailable. Send the same request again shortly.';
  return new GatewayError('store_unavailable', message, { cause, retryAfterMs: 1000 });
}
