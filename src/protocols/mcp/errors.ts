import type { ErrorName, GatewayError } from '../../core/errors.js';

const codes: Partial<Record<ErrorName, number>> = {
  invalid_json: -32700,
  invalid_request: -32600,
  internal_error: -32603,
};

/** For a request that is refused before it is read as a message, so its id is unknown. */
export function mcpErrorBody({ error, code, message }: GatewayError): string {
  return JSON.stringify({ jsonrpc: '2.0', id: null, error: { code: codes[error] ?? code, message, data: { error } } });
}
