import type { EventEmitter } from 'node:events';
import OpenAI from 'openai';
import { Pool, type Dispatcher } from 'undici';
import type { ModelSettings } from '../../config/model-schema.js';

/** undici takes an emitter of `abort` for a signal, which costs far less to make. */
export type Stop = EventEmitter & { aborted?: boolean };

/** A long piece is made bit by bit, as the socket takes it. */
export type Piece = Buffer | { readonly length: number; bits(): Iterable<string> };

/** JSON, as text or in pieces. Pieces go to the socket as they are, so a long history is neither copied nor encoded. */
export type Payload = string | readonly Piece[];

interface Outgoing {
  readonly path: string;
  readonly json: Payload;
  readonly stop: Stop;
}

/** All that the SDK reads of a response before `asResponse()` hands it over. */
interface ThinResponse {
  /** Always true: the SDK would drop an error body that is not in OpenAI's shape. */
  readonly ok: true;
  readonly headers: Map<string, string>;
  /** Still pending, so that a network error keeps its code instead of becoming the SDK's. */
  readonly raw: Promise<Dispatcher.ResponseData>;
}

type Built = Awaited<ReturnType<OpenAI['buildRequest']>>;

const noHeaders = new Map<string, string>();
const connectTimeoutMs = 10_000;

function* bitsOf(pieces: readonly Piece[]): Iterable<Buffer | string> {
  for (const piece of pieces) yield* Buffer.isBuffer(piece) ? [piece] : piece.bits();
}

const lengthOf = (pieces: readonly Piece[]): string => String(pieces.reduce((total, { length }) => total + length, 0));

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

  /** Resolves with the unread response, whatever its status. */
  async send(json: Payload, stop: Stop, endpoint = 'chat/completions'): Promise<Dispatcher.ResponseData> {
    const body: Outgoing = { path: this.pathOf(endpoint), json, stop };
    const response = await this.request({ method: 'post', path: body.path, body }).asResponse();
    return (response as unknown as ThinResponse).raw;
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }

  override buildRequest({ path, body }: Parameters<OpenAI['buildRequest']>[0]): Promise<Built> {
    return Promise.resolve({ req: { method: 'POST', body } as Built['req'], url: path, timeout: 0 });
  }

  override fetchWithTimeout(_url: unknown, init: { body?: unknown } | undefined): Promise<Response> {
    const { path, json, stop } = init?.body as Outgoing;
    const headers = typeof json === 'string' ? this.headers : { ...this.headers, 'content-length': lengthOf(json) };
    // undici takes any iterable, which its types leave out.
    const body = (typeof json === 'string' ? json : bitsOf(json)) as string;
    const raw = this.pool.request({ method: 'POST', path, headers, body, signal: stop });
    const response: ThinResponse = { ok: true, headers: noHeaders, raw };
    return Promise.resolve(response as unknown as Response);
  }
}
