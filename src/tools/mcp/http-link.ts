import type { IncomingHttpHeaders } from 'node:http';
import { type JSONRPCMessage, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createParser } from 'eventsource-parser';
import { stringifyJson } from '../../core/json.js';
import { ObservedFailure } from '../failures.js';
import { originOf, pathOf } from '../http/address.js';
import type { HttpClient, HttpReply, HttpRequest } from '../http/http-client.js';
import { readReply } from '../http/reply.js';
import { type CallDetails, type Link, readMessages, SessionLost } from './link.js';

type SendOptions = Parameters<StreamableHTTPClientTransport['send']>[1];

/** Tells which call a request is, on its way through the SDK. It is never sent. */
const callHeader = 'x-gateway-call';
const goodbyeMs = 1000;
const noticeMs = 30_000;

function isStream(headers: IncomingHttpHeaders): boolean {
  return /^text\/event-stream/i.test(headers['content-type'] ?? '');
}

function isAnswer(message: JSONRPCMessage): boolean {
  return !('method' in message);
}

/**
 * The SDK's streamable HTTP over the tools' own client, which knows whether a request went out and gives a write a
 * connection of its own. The SDK sees neither the JSON that is sent nor the text that comes back.
 */
export class HttpLink extends StreamableHTTPClientTransport implements Link {
  failure?: ObservedFailure;
  private readonly calls = new Map<string, CallDetails & { body?: string }>();
  private serial = 0;
  /** Of a nacos:// service: the instance that holds the session. */
  private instance?: string;

  constructor(
    private readonly url: URL,
    private readonly fixedHeaders: Readonly<Record<string, string>>,
    private readonly client: HttpClient,
  ) {
    super(url, { fetch: (_url, init = {}) => this.fetch(init), requestInit: { redirect: 'manual' } });
  }

  withDetails: Link['withDetails'] = (details, request) => {
    const id = String(++this.serial);
    this.calls.set(id, { ...details });
    return request({ [callHeader]: id }).finally(() => this.calls.delete(id));
  };

  override send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    const call = this.calls.get(options?.headers?.[callHeader] ?? '');
    if (!call || !('method' in message)) return super.send(message, options);
    call.body = stringifyJson(message);
    return super.send({ ...message, params: { ...message.params, arguments: undefined } }, options);
  }

  override async close(): Promise<void> {
    if (!this.failure) await this.terminateSession().catch(() => undefined);
    await super.close();
  }

  private async fetch({ method = 'GET', headers: given, body, signal }: RequestInit): Promise<Response> {
    // The standing stream is optional, and would hold a connection only to tell of changes that a refresh finds too.
    if (method === 'GET') return new Response(null, { status: 405 });
    const { [callHeader]: id, ...headers } = Object.fromEntries(new Headers(given));
    const call = this.calls.get(id ?? '');
    if (id && !call) throw new Error('The call has ended');
    const patience = (): AbortSignal => AbortSignal.timeout(method === 'DELETE' ? goodbyeMs : noticeMs);
    const answers: JSONRPCMessage[] = [];
    const request: HttpRequest = {
      origin: originOf(this.url),
      instance: this.instance,
      path: pathOf(this.url),
      method,
      headers: { ...(call?.headers ?? this.fixedHeaders), ...headers },
      body: call?.body ?? (body as string | undefined),
      repeatable: call?.repeatable ?? true,
      signal: call?.signal ?? (method === 'POST' && signal && !this.sessionId ? signal : patience()),
      isComplete: this.streamReader(answers),
    };
    const reply = await this.exchange(request);
    const { status } = reply;

    // Servers written after the SDK's first examples answer 400 for a session that they do not know.
    if (headers['mcp-session-id'] && (status === 404 || status === 400)) {
      const cause = new Error(`${method} ${request.origin} answered ${status} for its own session`);
      throw (this.failure = new SessionLost(`The service answered ${status}, and did not run the call.`, { cause }));
    }
    // The SDK reads a refused handshake to learn which version of the protocol the server speaks.
    if (!call && status >= 400) return new Response(reply.body.toString(), { status });
    if (!call && (status === 202 || status === 204 || (status === 200 && !reply.body.length))) {
      return new Response(null, { status: 202 });
    }
    return this.answer(request, reply, answers);
  }

  /** A session stays on its instance, and is lost with it. */
  private async exchange(request: HttpRequest): Promise<HttpReply> {
    try {
      const reply = await this.client.send(request);
      if (reply.headers['mcp-session-id']) this.instance = reply.instance;
      return reply;
    } catch (error) {
      const { message, cause, outcomeUnknown } = error as ObservedFailure;
      if (!this.instance || outcomeUnknown || request.signal.aborted) throw error;
      throw (this.failure = new SessionLost(message, { cause }));
    }
  }

  /** Collects the answer of an event stream, and passes on what the server says before it. */
  private streamReader(answers: JSONRPCMessage[]): HttpRequest['isComplete'] {
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: ({ data }) => {
        for (const message of readMessages(data)) {
          if (isAnswer(message)) answers.push(message);
          else this.onmessage?.(message);
        }
      },
    });
    return (chunk, headers) => {
      if (isStream(headers)) parser.feed(decoder.decode(chunk, { stream: true }));
      return answers.length > 0;
    };
  }

  private answer(request: HttpRequest, reply: HttpReply, streamed: JSONRPCMessage[]): Response {
    const answers = streamed.length ? streamed : readMessages(readReply(request, reply)).filter(isAnswer);
    if (!answers.length) {
      const fault = reply.truncated ? 'is too long' : 'holds no MCP answer';
      const cause = new Error(`${request.method} ${request.origin}: the reply ${fault}`);
      throw new ObservedFailure(`The service's reply ${fault}.`, { outcomeUnknown: true, cause });
    }
    const session = reply.headers['mcp-session-id'];
    const headers = { 'content-type': 'application/json', ...(session && { 'mcp-session-id': String(session) }) };
    return Object.assign(new Response(null, { headers }), { json: () => Promise.resolve(answers) });
  }
}
