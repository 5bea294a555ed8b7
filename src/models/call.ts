import { GatewayError, type ErrorName } from '../core/errors.js';
import type { ModelReply, ModelRequest } from '../core/model.js';

/** A request on its way through the wrappers of one upstream. */
export interface Call extends ModelRequest {
  /** Another model takes over if this one fails, so waiting for this one has a price. */
  readonly hasFallback?: boolean;
}

/** A reply, with what only its span needs. */
export interface Answer extends ModelReply {
  readonly responseModel?: string;
  readonly firstTokenMs?: number;
}

/** What every wrapper takes and returns. */
export type Generate = (call: Call) => Promise<Answer>;

export function isFailure(error: unknown, name: ErrorName): error is GatewayError {
  return error instanceof GatewayError && error.error === name;
}

export class UpstreamTimeout extends GatewayError {
  constructor(message: string) {
    super('upstream_unavailable', message);
  }
}

export class ContextOverflow extends GatewayError {
  constructor(
    model: string,
    /** The window in tokens, if the upstream's refusal named it. */
    readonly statedWindow?: number,
  ) {
    super(
      'context_overflow',
      `The message does not fit the context window of model "${model}". ` +
        "Send less text, or check the model's context_window and the size of the agent's instructions and tools.",
    );
  }
}
