import type { Exchange } from '../../api/http/exchange.js';
import { type ErrorName, GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { RunError } from '../../runs/asking/run-error.js';

/** A refusal that names the parameter at fault. */
export class ParameterError extends GatewayError {
  constructor(
    readonly param: string,
    problem: string,
    error: ErrorName = 'invalid_request',
  ) {
    super(error, `${param} ${problem}.`);
  }
}

/** Where OpenAI has a code of its own, which clients act on. */
const codes: Partial<Record<ErrorName, string>> = {
  agent_not_found: 'model_not_found',
  context_overflow: 'context_length_exceeded',
  unauthorized: 'invalid_api_key',
  rate_limited: 'rate_limit_exceeded',
  budget_exhausted: 'insufficient_quota',
};

const types: Partial<Record<number, string>> = {
  401: 'authentication_error',
  403: 'permission_error',
  429: 'rate_limit_error',
};

export function errorJson(error: GatewayError): string {
  return stringifyJson({
    error: {
      message: error.message,
      type: types[error.status] ?? (error.status < 500 ? 'invalid_request_error' : 'server_error'),
      param: error instanceof ParameterError ? error.param : null,
      code: codes[error.error] ?? error.error,
      run: error instanceof RunError ? error.run : undefined,
    },
  });
}

/** Left to themselves, OpenAI's clients send the request again after any 409, 429 or 5xx. */
function shouldRetry(error: GatewayError, exchange: Exchange): boolean {
  if (error.error === 'budget_exhausted' || error.error === 'upstream_rejected') return false;
  if (error.status !== 429 && error.status < 500) return false;
  // Another turn of the session could come in between, and the retry would then start from the beginning.
  const usedTools = error instanceof RunError && error.run.tool_calls.length > 0;
  return !(usedTools && exchange.header('x-session-id') && !exchange.header('idempotency-key'));
}

export function openAiErrorBody(error: GatewayError, exchange: Exchange): string {
  exchange.reply.header('x-should-retry', String(shouldRetry(error, exchange)));
  exchange.reply.header('x-request-id', exchange.trace.traceId);
  return errorJson(error);
}
