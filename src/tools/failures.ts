import { isObject } from '../core/json.js';
import { ToolError } from '../core/tool.js';

/** A failure whose thrower saw the exchange, so `outcomeUnknown` is the last word on it. */
export class ObservedFailure extends ToolError {}

/** The service could not be reached or is broken, as opposed to refusing this one call. Breakers count these. */
export class Outage extends ObservedFailure {}

const maxCauses = 8;
const lostCodes =
  /^(ECONNRESET|ECONNABORTED|EPIPE|E(SOCKET)?TIMEDOUT|E(HOST|NET)UNREACH|ERR_CANCELED|ERR_STREAM_PREMATURE_CLOSE|ERR_HTTP2_\w+|HPE_\w+|Z_\w+|UND_ERR_(SOCKET|ABORTED|DESTROYED|\w+_TIMEOUT|RES_\w+))$/;
const lostNames = /Timeout|Abort|^SyntaxError$|^HTTPParserError$/;
const lostWords =
  /timed? ?out|deadline.exceeded|socket hang up|connection (was |is )?(reset|lost|closed|terminated)|\b(HTTP|status|answered|responded|returned)\b\D{0,16}\b5\d\d\b/i;

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** The HTTP status on an error of Nest, axios, got, ky or a generated client. */
function statusOf({ status, statusCode, response }: Record<string, unknown>): number {
  const reply = isObject(response) ? response : {};
  return [status, statusCode, reply.status, reply.statusCode].find((value) => typeof value === 'number') ?? 0;
}

function fateOf(error: unknown, depth: number): 'unsent' | 'uncertain' | undefined {
  if (!isObject(error) || depth > maxCauses) return undefined;
  if (error.outcomeUnknown === true) return 'uncertain';
  if (error instanceof ObservedFailure) return 'unsent';
  const code = textOf(error.code);
  const connecting = error.syscall === 'connect' || error.syscall === 'getaddrinfo';
  if (connecting || /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(code)) return 'unsent';

  const causes: unknown[] = Array.isArray(error.errors) ? error.errors : [];
  const fates = [error.cause, ...causes].map((cause) => fateOf(cause, depth + 1));
  if (fates.includes('uncertain')) return 'uncertain';
  if (fates.includes('unsent')) return 'unsent';
  const lost = statusOf(error) >= 500 || lostCodes.test(code) || lostNames.test(textOf(error.name));
  // A message written for the model says what its author knew; any other may be the only sign there is.
  return lost || (publicMessage(error) === undefined && lostWords.test(textOf(error.message)))
    ? 'uncertain'
    : undefined;
}

/** Whether the error, or one of its causes, shows a request that went out and got no clear answer. */
export function mayHaveTakenEffect(error: unknown): boolean {
  return fateOf(error, 0) === 'uncertain';
}

/** The message of an error that was written for the model. Matched by shape, since modules cannot import our classes. */
export function publicMessage(error: unknown): string | undefined {
  if (!isObject(error)) return undefined;
  if (error.name === 'ToolError' || error.expose === true) return textOf(error.message) || undefined;
  const status = typeof error.getStatus === 'function' && typeof error.getResponse === 'function' ? statusOf(error) : 0;
  if (status < 400 || status >= 500) return undefined;
  const details = isObject(error.response) ? error.response.message : undefined;
  return Array.isArray(details) ? details.join('; ') : textOf(error.message);
}
