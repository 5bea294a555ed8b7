import OpenAI from 'openai';
import { Pool, type Dispatcher } from 'undici';
import type { ModelSettings } from '../../config/model-schema.js';

/** A long piece is made bit by bit, as the socket takes it. */
export type Piece = Buffer | { readonly length: number; bits(): Iterable<string> };

/** JSON, as text or in pieces. Pieces go to the socket as they are, so a long history is neither copied nor encoded. */
export type Payload = string | readonly Piece[];

interface Outgoing {
  readonly path: string;
  readonly json: Payload;
  readonly handler: Dispatcher.DispatchHandler;
}

/** All that the SDK reads of a response. Were it told of a failure, it would drop the body and the network's code. */
const accepted = { ok: true, headers: new Map<string, string>() };

type Built = Awaited<ReturnType<OpenAI['buildRequest']>>;

/** Up to this size, one more copy costs less than a system call for each piece. */
const maxJoinedBytes = 128 * 1024;
const connectTimeoutMs = 10_000;

function* bitsOf(pieces: readonly Piece[]): Iterable<Buffer | string> {
  for (const piece of pieces) yield* Buffer.isBuffer(piece) ? [piece] : piece.bits();
}

/**
 * The SDK's client on a thin fetch over undici. The address and headers are fixed once, from the settings alone, so
 * no `OPENAI_*` variable can reach this upstream, and a call builds no URL, Headers, Response or web stream.
 */
export class ThinClient extends OpenAI {
  private readonly pool: Pool;
  private readonly pathOf: (endpoint: string) => string;
  private readonly headers: Record<string, string>;

  constructor({ base_url, api_key, headers }: ModelSettings) {
    super({ baseURL: base_url, apiKey: 'unused', maxRetries: 0, logLevel: 'off' });
    const { origin, pathname, search } = new URL(base_url);
    const base = pathname.replace(/\/$/, '');
    this.pathOf = (endpoint) => `${base}/${endpoint}${search}`;
    // The adapter keeps the time. undici's own limits would end a slow call after five minutes.
    this.pool = new Pool(origin, { headersTimeout: 0, bodyTimeout: 0, connectTimeout: connectTimeoutMs });
    this.headers = {
      'content-type': 'application/json',
      'user-agent': 'agent-gateway',
      ...(api_key && { authorization: `Bearer ${api_key}` }),
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
    };
  }

  /** The handler gets the response, whatever its status. */
  send(json: Payload, handler: Dispatcher.DispatchHandler, endpoint = 'chat/completions'): Promise<unknown> {
    const body: Outgoing = { path: this.pathOf(endpoint), json, handler };
    return this.request({ method: 'post', path: body.path, body }).asResponse();
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }

  override buildRequest({ path, body }: Parameters<OpenAI['buildRequest']>[0]): Promise<Built> {
    return Promise.resolve({ req: { method: 'POST', body } as Built['req'], url: path, timeout: 0 });
  }

  override fetchWithTimeout(_url: unknown, init: { body?: unknown } | undefined): Promise<Response> {
    const { path, json, handler } = init?.body as Outgoing;
    this.pool.dispatch({ method: 'POST', path, ...this.contentOf(json) }, handler);
    return Promise.resolve(accepted as unknown as Response);
  }

  private contentOf(json: Payload): Pick<Dispatcher.DispatchOptions, 'headers' | 'body'> {
    const { headers } = this;
    if (typeof json === 'string') return { headers, body: json };
    const length = json.reduce((total, piece) => total + piece.length, 0);
    if (length <= maxJoinedBytes && json.every((piece) => Buffer.isBuffer(piece)))
      return { headers, body: Buffer.concat(json, length) };
    // undici takes any iterable, which its types leave out.
    return { headers: { ...headers, 'content-length': String(length) }, body: bitsOf(json) as unknown as string };
  }
}
