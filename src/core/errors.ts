/** Every error that a caller can see, with its stable code: the HTTP status × 100 plus a serial. */
export const errorCodes = {
  invalid_request: 40001,
  invalid_json: 40002,
  missing_caller_value: 40003,
  context_overflow: 40004,
  invalid_media: 40005,
  unauthorized: 40101,
  forbidden: 40301,
  knowledge_read_only: 40310,
  not_found: 40401,
  agent_not_found: 40402,
  session_not_found: 40403,
  run_not_found: 40404,
  approval_not_found: 40405,
  attachment_not_found: 40406,
  knowledge_not_found: 40410,
  document_not_found: 40411,
  memory_not_found: 40412,
  evaluation_not_found: 40420,
  approval_pending: 40901,
  approval_decided: 40902,
  run_cancelled: 40903,
  workflow_changed: 40904,
  embedding_mismatch: 40905,
  run_deleted: 41001,
  body_too_large: 41301,
  media_too_large: 41302,
  unsupported_media_type: 41501,
  media_not_accepted: 41502,
  idempotency_key_reused: 42201,
  step_limit: 42202,
  token_limit: 42203,
  cost_limit: 42204,
  output_limit: 42205,
  tool_error_limit: 42206,
  content_filtered: 42207,
  invalid_output: 42208,
  workflow_limit: 42209,
  workflow_failed: 42210,
  session_busy: 42901,
  background_queue_full: 42902,
  rate_limited: 42903,
  budget_exhausted: 42904,
  knowledge_queue_full: 42910,
  internal_error: 50001,
  recovery_failed: 50002,
  upstream_rejected: 50201,
  upstream_unavailable: 50301,
  store_unavailable: 50302,
  shutting_down: 50303,
  upstream_busy: 50304,
  auth_unavailable: 50305,
  media_busy: 50306,
  overloaded: 50307,
  knowledge_unavailable: 50310,
  run_timeout: 50401,
  search_timeout: 50410,
} as const;

export type ErrorName = keyof typeof errorCodes;

export interface GatewayErrorOptions extends ErrorOptions {
  /** When trying again makes sense. */
  readonly retryAfterMs?: number;
  /** No upstream is taking calls for now (an open breaker, a full queue), so work that can wait should. */
  readonly backOff?: boolean;
}

/** The message is for the caller: what happened and what to do. The cause is for the operator's log. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';
  readonly retryAfterMs?: number;
  readonly backOff: boolean;

  constructor(
    readonly error: ErrorName,
    message: string,
    options: GatewayErrorOptions = {},
  ) {
    super(message, options);
    this.retryAfterMs = options.retryAfterMs;
    this.backOff = options.backOff ?? false;
  }

  get code(): number {
    return errorCodes[this.error];
  }

  get status(): number {
    return Math.floor(this.code / 100);
  }

  static from(cause: unknown): GatewayError {
    if (cause instanceof GatewayError) return cause;
    const message = 'The gateway hit an unexpected error. Its log has the cause under this trace id.';
    return new GatewayError('internal_error', message, { cause });
  }
}

/** A mistake in the settings or in an agent's definition. Start-up prints the message alone and stops. */
export class ConfigurationError extends Error {
  override readonly name = 'ConfigurationError';
}
