import type { z } from 'zod';
import type { ServiceSettings } from '../../config/builtin-tool-schema.js';
import { stringifyJson } from '../../core/json.js';
import type { MediaKind } from '../../core/media.js';
import type { ToolContext } from '../../core/tool.js';
import type { MediaFetcher } from '../../media/fetch/index.js';
import { inspect } from '../../media/processing/index.js';
import { fingerprint } from '../backend.js';
import type { Builtin, BuiltinParts } from '../builtin.js';
import { ObservedFailure, Outage } from '../failures.js';
import type { HttpReply, HttpRequest } from '../http/http-client.js';
import { readReply } from '../http/reply.js';
import { cut } from '../result-text.js';

/** What goes with every request of one call. A tool's context is one. */
export interface Call {
  readonly signal: AbortSignal;
  readonly idempotencyKey?: string;
}

interface Order {
  readonly path: string;
  readonly body: Record<string, unknown> | FormData;
  readonly headers?: Record<string, string>;
  /** How many pieces of media the reply may hold. */
  readonly pieces?: number;
}

/** People copy DashScope's address from the examples of either of its APIs. */
const dashScopePrefix = /\/(api|compatible-mode)\/v1$/;
/** A wrong key, model or address, no credit and throttling: these say nothing against the call itself. */
const outageStatuses = [401, 402, 403, 404, 429];
const spareBytes = 1024 * 1024;
const maxReasonBytes = 1024;

async function encode(body: Order['body']): Promise<{ type: string; body: string | Buffer }> {
  if (!(body instanceof FormData)) return { type: 'application/json', body: stringifyJson(body) };
  const form = new Response(body);
  return { type: form.headers.get('content-type') ?? '', body: Buffer.from(await form.arrayBuffer()) };
}

/** Reads a reply as its API documents it. */
export function read<Shape>(shape: z.ZodType<Shape>, body: Buffer): Shape {
  try {
    return shape.parse(JSON.parse(body.toString()));
  } catch {
    // The parsers' own messages quote the reply.
    const cause = new Error("The reply is not what service.api documents. Check the tool's api, base_url and model");
    throw new Outage('The service answered in a form that cannot be read.', { outcomeUnknown: true, cause });
  }
}

/** Adds what a service made to the call's result, unless it is something else, such as an error page. */
export async function attachAs(kind: MediaKind, bytes: Buffer, { media }: ToolContext): Promise<{ id: string }> {
  const { mediaType } = await inspect(bytes, { kind });
  const { id } = await media.attach(bytes, { mediaType });
  return { id };
}

/** The paid service behind one media tool. */
export class Service {
  readonly settings: ServiceSettings;
  private readonly url: URL;
  private fetcher?: Promise<MediaFetcher>;

  constructor(private readonly parts: BuiltinParts) {
    this.settings = parts.entry.service as ServiceSettings;
    this.url = new URL(this.settings.base_url);
  }

  /** A repeat costs money and harms nothing else: it may follow a crash, but need not wait for a person. */
  get traits(): Pick<Builtin, 'effect' | 'timeoutMs' | 'target' | 'close'> {
    const { base_url: base, model } = this.settings;
    return {
      effect: 'idempotent',
      timeoutMs: 180_000,
      target: `${this.url.origin} ${model} ${fingerprint(base)}`,
      close: async () => (await this.fetcher)?.close(),
    };
  }

  /** Orders work that is billed, so it is sent once whatever becomes of it. */
  async order({ path, body: content, headers, pieces = 1 }: Order, call: Call): Promise<Buffer> {
    const { type, body } = await encode(content);
    const key = call.idempotencyKey && { 'idempotency-key': call.idempotencyKey };
    const maxBytes = Math.ceil((pieces * this.parts.media.max_bytes * 4) / 3) + spareBytes;
    const request = this.request('POST', path, call.signal, { 'content-type': type, ...key, ...headers });
    return this.bodyOf(request, await this.parts.client.send({ ...request, body, maxBytes }));
  }

  /** Asks for something that is free. `undefined` when it is worth asking again. */
  async ask(method: string, path: string, signal: AbortSignal): Promise<Buffer | undefined> {
    const request = this.request(method, path, signal);
    const reply = await this.parts.client.send({ ...request, repeatable: true }).catch(() => undefined);
    return !reply || reply.status === 429 || reply.status >= 500 ? undefined : this.bodyOf(request, reply);
  }

  /** Fetches a result without credentials: from a public address, an allowed host or the service's own. */
  async download(address: string, { signal }: Call): Promise<Buffer> {
    const {
      allowed_hosts: allowed,
      public_hosts: publicHosts,
      max_bytes: maxBytes,
      fetch_timeout: timeoutMs,
    } = this.parts.media;
    const own = `${this.url.hostname}:${this.url.port || (this.url.protocol === 'https:' ? 443 : 80)}`;
    this.fetcher ??= import('../../media/fetch/index.js').then(
      ({ MediaFetcher }) =>
        new MediaFetcher({ allowedHosts: [...allowed, own], publicHosts, folders: [], maxBytes, timeoutMs }),
    );
    return (await (await this.fetcher).fetch(address, signal)).bytes;
  }

  /** For a failure that the service reports inside a successful reply. Its words may quote the prompt. */
  failure({ code = 'no code', message = '' }: { code?: string; message?: string }): ObservedFailure {
    const Failure = /^(InternalError|SystemError|RequestTimeOut|ModelServingError|ModelUnavailable)/.test(code)
      ? Outage
      : ObservedFailure;
    const reason = cut(this.withoutKey(`(${code}) ${message}`), maxReasonBytes).trim();
    const cause = new Error(`A task of ${this.url.origin} failed: ${/^[\w. ]{1,64}$/.test(code) ? code : 'odd code'}`);
    return new Failure(`The service could not do it: ${reason}`, { cause });
  }

  private request(method: string, path: string, signal: AbortSignal, headers = {}): HttpRequest {
    const { api, api_key: key } = this.settings;
    const base = this.url.pathname.replace(/\/$/, '');
    return {
      origin: this.url.origin,
      path: (api === 'openai' ? base : base.replace(dashScopePrefix, '')) + path + this.url.search,
      method,
      headers: { ...(key && { authorization: `Bearer ${key}` }), ...this.settings.headers, ...headers },
      repeatable: false,
      signal,
    };
  }

  private bodyOf(request: HttpRequest, reply: HttpReply): Buffer {
    try {
      // This throws what any HTTP tool would for the status.
      if (reply.status >= 300) readReply(request, { ...reply, body: Buffer.from(this.withoutKey(String(reply.body))) });
    } catch (error) {
      const { message, cause } = error as Error;
      throw outageStatuses.includes(reply.status) ? new Outage(message, { cause }) : error;
    }
    if (!reply.truncated) return reply.body;
    throw new ObservedFailure("The service's result is over the limit of media.max_bytes.", { outcomeUnknown: true });
  }

  private withoutKey(text: string): string {
    return this.settings.api_key ? text.replaceAll(this.settings.api_key, '[key]') : text;
  }
}
