import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import type { Send, UpstreamCall } from '../call.js';
import type { Connection } from './connection.js';
import { BadReply, ErrorReply, toJson } from './wire.js';

const usualPatienceMs = 120_000;
const maxCharacters = 64 * 1024 * 1024;
const sizeText =
  /batch.?size|too (large|long|many (inputs|tokens|documents))|input length|context (length|size)|max\w*\b.{0,40}\b(tokens|inputs)|tokens_per_request|less than \d+ tokens/i;

export interface JsonEndpoint<Request, Reply> {
  /** Below `base_url`. */
  readonly path: string;
  /** Sent with the model's name and its `params`. */
  write(request: Request): object;
  /** Throws a `BadReply`. */
  read(body: Record<string, unknown>, request: Request): Reply;
}

function refusesSize(error: unknown): boolean {
  if (!(error instanceof ErrorReply) || error.status === 429) return false;
  return error.status === 413 || sizeText.test(error.body);
}

function objectIn(text: string): Record<string, unknown> {
  const body: unknown = JSON.parse(text);
  if (!isObject(body)) throw new BadReply('sent no JSON object');
  if (body.error) throw new ErrorReply(200, text);
  return body;
}

/** One attempt at an endpoint that takes texts and answers in one piece. Too much text is a `context_overflow`. */
export function jsonEndpoint<Request extends UpstreamCall, Reply>(
  connection: Connection,
  endpoint: JsonEndpoint<Request, Reply>,
): Send<Request, Reply> {
  const { name, settings } = connection;
  return async (call) => {
    const total = Math.min(settings.timeouts.total, call.deadline - Date.now());
    const timeouts = { first_token: usualPatienceMs, ...settings.timeouts, total };
    const json = toJson({ model: settings.model, ...settings.params, ...endpoint.write(call) });
    let text = '';
    const sink = { size: 0, maxCharacters, add: (body: string) => void (text = body) };
    try {
      await connection.exchange(call, { endpoint: endpoint.path, json, streamed: false, timeouts }, sink);
      return endpoint.read(objectIn(text), call);
    } catch (error) {
      if (refusesSize(error)) throw new GatewayError('context_overflow', `A text is too long for model "${name}".`);
      // The parser's own message quotes the reply.
      throw connection.failure(call, error instanceof SyntaxError ? new BadReply('sent no JSON') : error);
    }
  };
}
