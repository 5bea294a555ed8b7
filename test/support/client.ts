import { createParser } from 'eventsource-parser';
import { request } from 'undici';
import { parseJson, stringifyJson } from '../../src/core/json.js';

export interface CallOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface Answer {
  status: number;
  headers: Record<string, any>;
  text: string;
  /** The envelope. */
  body: any;
  data: any;
}

export interface StreamEvent {
  event: string;
  id?: string;
  data: any;
}

/** Calls a gateway over real sockets. A body that is text or bytes is sent as it is. */
export class Client {
  constructor(
    readonly url: string,
    readonly headers: Record<string, string> = {},
  ) {}

  /** The same gateway, with these headers on every call. */
  with(headers: Record<string, string>) {
    return new Client(this.url, { ...this.headers, ...headers });
  }

  get = (path: string, options?: CallOptions) => this.call('GET', path, undefined, options);
  post = (path: string, body?: unknown, options?: CallOptions) => this.call('POST', path, body, options);
  delete = (path: string, options?: CallOptions) => this.call('DELETE', path, undefined, options);
  query = (body: unknown, options?: CallOptions) => this.post('/agent/query', body, options);

  async call(method: string, path: string, body?: unknown, options?: CallOptions): Promise<Answer> {
    const response = await this.send(method, path, body, options);
    const text = await response.body.text();
    const parsed: any = String(response.headers['content-type']).includes('json') ? parseJson(text) : undefined;
    return { status: response.statusCode, headers: response.headers, text, body: parsed, data: parsed?.data };
  }

  /** Resolves when the headers have come. `events` grows until `done` resolves. Without a body it is a GET. */
  async stream(path: string, body?: unknown, options?: CallOptions) {
    const response = await this.send(body === undefined ? 'GET' : 'POST', path, body, options);
    const events: StreamEvent[] = [];
    const parser = createParser({
      onEvent: ({ event, id, data }) => events.push({ event: event!, id, data: parseJson(data) }),
    });
    const done = new Promise<StreamEvent[]>((resolve) => {
      const decoder = new TextDecoder();
      response.body.on('data', (bytes) => parser.feed(decoder.decode(bytes, { stream: true })));
      response.body.on('error', () => undefined).on('close', () => resolve(events));
    });
    return {
      status: response.statusCode,
      headers: response.headers,
      events,
      done,
      close: () => response.body.destroy(),
    };
  }

  private send(method: string, path: string, body: unknown, { headers, signal }: CallOptions = {}) {
    const raw = body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : stringifyJson(body);
    const type = body === undefined ? {} : { 'content-type': 'application/json' };
    return request(this.url + path, { method, body: raw, headers: { ...type, ...this.headers, ...headers }, signal });
  }
}

/** The text that a reader of these events ends up with. */
export function streamedText(events: StreamEvent[]) {
  let [kept, text] = ['', ''];
  for (const { event, id, data } of events) {
    if (event === 'text.reset') text = kept;
    if (event === 'text.delta') text += data.text;
    if (id !== undefined) kept = text;
  }
  return text;
}

/** Polls until `check` gives something truthy, and resolves to it. */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 30_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline;) {
    const value = await check();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error(`Still not true after ${timeoutMs} ms: ${check}`);
}
