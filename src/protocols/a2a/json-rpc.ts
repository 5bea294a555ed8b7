import type { Exchange } from '../../api/http/exchange.js';
import type { ErrorName, GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';

export type RequestId = string | number | bigint | null;

export interface RpcError {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

const invalidParams = -32602;
/** JSON-RPC's general server error, for what neither it nor A2A has a code for. */
const serverError = -32000;
const codes: Partial<Record<ErrorName, number>> = {
  invalid_json: -32700,
  unsupported_media_type: -32005,
  media_not_accepted: -32005,
  invalid_media: -32005,
  invalid_request: invalidParams,
  missing_caller_value: invalidParams,
  agent_not_found: invalidParams,
  session_not_found: invalidParams,
  approval_not_found: invalidParams,
  idempotency_key_reused: invalidParams,
  internal_error: -32603,
};

/** Known once the body has been read. */
export const requestIds = new WeakMap<Exchange, RequestId>();

export function resultReply(exchange: Exchange, result: unknown): string {
  return stringifyJson({ jsonrpc: '2.0', id: requestIds.get(exchange) ?? null, result });
}

export function errorReply(exchange: Exchange, error: RpcError): string {
  return stringifyJson({ jsonrpc: '2.0', id: requestIds.get(exchange) ?? null, error });
}

/** An error of the gateway's own, which keeps its name as the reason. */
export function a2aErrorBody({ error, code, message }: GatewayError, exchange: Exchange): string {
  const info = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason: error.toUpperCase(),
    domain: 'agent-gateway',
    metadata: { code: String(code), traceId: exchange.trace.traceId },
  };
  return errorReply(exchange, { code: codes[error] ?? serverError, message, data: [info] });
}
