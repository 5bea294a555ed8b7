import type { IncomingHttpHeaders } from 'node:http';
import { Agent, type Dispatcher } from 'undici';
import { maxResultBytes } from '../../config/agent-schema.js';
import { type ObservedFailure, Outage } from '../failures.js';

export interface HttpRequest {
  readonly origin: string;
  /** For a nacos:// origin: the only instance that may get it. */
  readonly instance?: string;
  /** Sent as it is, with its query. */
  readonly path: string;
  readonly method: string;
  readonly headers: Record<string, string>;
  readonly body?: string | Buffer;
  /** Whether sending it twice is harmless. */
  readonly repeatable: boolean;
  readonly signal: AbortSignal;
  /** How much of a successful reply is read. */
  readonly maxBytes?: number;
  /** Sees a successful reply as it arrives, and may say that the rest of a stream need not be waited for. */
  readonly isComplete?: (chunk: Buffer, headers: IncomingHttpHeaders) => boolean;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** The body goes on beyond what was read. */
  readonly truncated: boolean;
  /** For a nacos:// origin: the instance that answered. */
  readonly instance?: string;
}

const commonHeaders = { 'accept-encoding': 'identity', 'user-agent': 'agent-gateway' };
const maxErrorBytes = 16 * 1024;
const lingerMs = 1000;
const closedSocketCodes = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET'];

/** Only the origin and the code are kept: paths, queries and the parser's excerpts may hold secrets. */
function connectionFailure({ method, origin }: HttpRequest, error: unknown, sent: boolean): ObservedFailure {
  const { code, name } = (error ?? {}) as { code?: unknown; name?: string };
  const reason = typeof code === 'string' ? code : name;
  const cause = Object.assign(new Error(`${method} ${origin} failed: ${reason ?? 'aborted'}`), { code: reason });
  const message = sent
    ? 'The connection to the service broke before it had answered in full.'
    : 'The service could not be reached, so nothing was sent.';
  return new Outage(message, { outcomeUnknown: sent, cause });
}

function exchange(dispatcher: Dispatcher, request: HttpRequest): Promise<HttpReply> {
  const { origin, path, method, headers, body, signal, maxBytes = maxResultBytes, isComplete } = request;
  let onAbort: () => void;

  return new Promise<HttpReply>((resolve, reject) => {
    let started: Dispatcher.DispatchController | undefined;
    let head = { status: 0, headers: {} };
    const chunks: Buffer[] = [];
    let size = 0;
    let linger: NodeJS.Timeout | undefined;
    const isRefusal = (): boolean => head.status >= 400;
    const finish = (truncated: boolean): void => resolve({ ...head, body: Buffer.concat(chunks), truncated });
    // A refusal stands whatever becomes of its body.
    const fail = (error: unknown): void =>
      isRefusal() ? finish(true) : reject(connectionFailure(request, error, started !== undefined));

    onAbort = () => {
      fail(signal.reason);
      started?.abort(signal.reason as Error);
    };
    signal.addEventListener('abort', onAbort);

    dispatcher.dispatch(
      { origin, path, method, headers: { ...commonHeaders, ...headers }, body, idempotent: false },
      {
        // Called when there is a connection, just before the first byte goes out, and again before any resend.
        onRequestStart(controller) {
          if (signal.aborted || started) controller.abort(new Error('The request is not to be sent'));
          else started = controller;
        },
        onResponseStart(_controller, status, replyHeaders) {
          head = { status, headers: replyHeaders };
        },
        onResponseData(controller, chunk) {
          chunks.push(chunk);
          size += chunk.length;
          if (size > (isRefusal() ? maxErrorBytes : maxBytes)) {
            finish(true);
            controller.abort(new Error('The reply is too large'));
          } else if (!linger && !isRefusal() && isComplete?.(chunk, head.headers)) {
            finish(false);
            // Most streams end here by themselves, which saves the connection.
            linger = setTimeout(() => controller.abort(new Error('The stream is no longer read')), lingerMs).unref();
          }
        },
        onResponseEnd() {
          clearTimeout(linger);
          finish(false);
        },
        onResponseError: (_controller, error) => fail(error),
      },
    );
  }).finally(() => signal.removeEventListener('abort', onAbort));
}

/**
 * Sends every request of tools and their sources, so this is where an origin becomes a connection. It follows no
 * redirect, and its failures say whether anything was sent.
 */
export class HttpClient {
  private readonly pooled: Agent;
  private readonly unpooled: Agent;

  constructor(connectTimeout = 10_000) {
    // The tool's own time-out is the only limit on an answer.
    const limits = { connectTimeout, headersTimeout: 0, bodyTimeout: 0 };
    this.pooled = new Agent(limits);
    // A kept connection may be closing just as it is used, and nobody could tell whether the write arrived.
    this.unpooled = new Agent({ ...limits, pipelining: 0 });
  }

  async send(request: HttpRequest): Promise<HttpReply> {
    if (!request.repeatable) return exchange(this.unpooled, request);
    try {
      return await exchange(this.pooled, request);
    } catch (error) {
      const { code } = (error as ObservedFailure).cause as { code: string };
      if (!closedSocketCodes.includes(code) || request.signal.aborted) throw error;
      // The first request may have arrived, whatever becomes of the second.
      return exchange(this.unpooled, request).catch(() => {
        throw error;
      });
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.pooled.destroy(), this.unpooled.destroy()]);
  }
}
