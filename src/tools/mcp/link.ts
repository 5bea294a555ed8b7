import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/client';
import { isObject, parseJson } from '../../core/json.js';
import { ObservedFailure } from '../failures.js';

/** What one call adds to its request. */
export interface CallDetails {
  readonly headers: Record<string, string>;
  readonly repeatable: boolean;
  readonly signal: AbortSignal;
}

/** A transport whose JSON keeps every digit, and whose failures say whether a call may have run. */
export interface Link extends Transport {
  /** Why it can carry no more calls. */
  readonly failure?: ObservedFailure;
  /** Gives `request` the headers to pass to the SDK, by which the link finds the details again. */
  withDetails<Result>(
    details: CallDetails,
    request: (headers?: Record<string, string>) => Promise<Result>,
  ): Promise<Result>;
}

/** The server does not know the session, or its instance is gone, so the request was not run. */
export class SessionLost extends ObservedFailure {}

/** Where a `tools/list` result keeps its tools in `_meta`. */
export const listedToolsKey = 'agent-gateway/tools';

/** The messages in a text, which has none if it is not JSON-RPC. */
export function readMessages(text: string): JSONRPCMessage[] {
  let parsed: unknown;
  try {
    parsed = parseJson(text);
  } catch {
    return [];
  }
  const messages = [parsed].flat().filter((one) => isObject(one) && one.jsonrpc === '2.0') as Record<string, unknown>[];
  for (const { result } of messages) {
    // The SDK refuses a whole list for one malformed tool, so the tools go past its check.
    if (isObject(result) && Array.isArray(result.tools)) {
      Object.assign(result, { tools: [], _meta: { [listedToolsKey]: result.tools } });
    }
  }
  return messages as JSONRPCMessage[];
}
