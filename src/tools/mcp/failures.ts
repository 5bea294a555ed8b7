import { ProtocolError, SdkError, SdkHttpError } from '@modelcontextprotocol/client';
import { ObservedFailure, Outage } from '../failures.js';
import { excerpt } from '../result-text.js';
import type { Link } from './link.js';

/** The JSON-RPC errors of a request that was not taken: unreadable, invalid, unknown method, invalid parameters. */
const refusalCodes = [-32700, -32600, -32601, -32602];

/** For the log. The SDK's messages quote what the server sent, so only codes are kept. */
export function causeOf(error: unknown, link: Link): Error {
  if (link.failure) return link.failure.cause as Error;
  if (error instanceof ObservedFailure) return error.cause as Error;
  if (error instanceof SdkHttpError) return new Error(`The MCP server answered ${error.status}`);
  if (error instanceof ProtocolError) return new Error(`The MCP server answered with error ${error.code}`);
  if (error instanceof SdkError && error.cause instanceof ObservedFailure) return causeOf(error.cause, link);
  return new Error(`The MCP exchange failed: ${error instanceof SdkError ? error.code : 'malformed message'}`);
}

/** A call that was handed to the SDK counts as sent, unless the link or the server says otherwise. */
export function callFailure(error: unknown, link: Link): ObservedFailure {
  if (error instanceof ObservedFailure) return error;
  const cause = causeOf(error, link);
  if (error instanceof ProtocolError) {
    if (!refusalCodes.includes(error.code)) {
      return new Outage(`The service failed with error ${error.code}.`, { outcomeUnknown: true, cause });
    }
    return new ObservedFailure(`The service refused the call: ${excerpt(error.message)}`, { cause });
  }
  if (link.failure) return new Outage('The service stopped before it had answered.', { outcomeUnknown: true, cause });
  return new ObservedFailure("The service's reply is not a tool's result.", { outcomeUnknown: true, cause });
}
