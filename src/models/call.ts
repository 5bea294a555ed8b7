import { GatewayError, type ErrorName } from '../core/errors.js';
import type { ModelReply, ModelRequest } from '../core/model.js';
import type { Span } from '../core/tracing.js';

/** What the wrappers know of a request, whichever endpoint it is for. */
export interface UpstreamCall {
  readonly signal: AbortSignal;
  readonly deadline: number;
  readonly span?: Span;
  readonly underWay?: boolean;
  /** Another model takes over if this one fails, so waiting for this one has a price. */
  readonly hasFallback?: boolean;
}

/** A request for a chat completion, on its way through the wrappers of one upstream. */
export type Call = ModelRequest & UpstreamCall;

/** A reply, with what only its span needs. */
export interface Answer extends ModelReply {
  readonly responseModel?: string;
  readonly firstTokenMs?: number;
}

/** What every wrapper takes and returns. */
export type Send<Request extends UpstreamCall, Reply> = (call: Request) => Promise<Reply>;

export type Generate = Send<Call, Answer>;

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
