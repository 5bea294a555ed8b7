import createClient from 'openapi-fetch';
import { credentials } from './credentials';
import { parseJson, stringifyJson } from './json';
import type { components, paths } from './schema';

export type Schemas = components['schemas'];

const script = new URL(import.meta.url).pathname;
/** Scripts are served from `<prefix>/studio/assets/`, whatever the prefix. */
export const prefix = script.slice(0, script.lastIndexOf('/studio/assets/'));

/** A reply that is not a 2xx. Status 0 means that none came. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** For a failed run, `data` holds the run. */
    readonly envelope?: Schemas['RunEnvelope'],
  ) {
    super(message);
  }
}

const isJson = (response: Response) => response.headers.get('content-type')?.startsWith('application/json');

async function send(request: Request): Promise<Response> {
  const token = credentials.read();
  if (token) request.headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(request).catch((error: unknown) => {
    throw request.signal.aborted ? error : new ApiError('The gateway cannot be reached.', 0);
  });
  if (response.ok) return response;
  const envelope = isJson(response) ? (parseJson(await response.text()) as Schemas['RunEnvelope']) : undefined;
  throw new ApiError(envelope?.message ?? `The reply was HTTP ${response.status}.`, response.status, envelope);
}

/** For streams, uploads and downloads. `path` starts with a slash. Throws an ApiError unless the reply is a 2xx. */
export function request(path: string, init?: RequestInit): Promise<Response> {
  return send(new Request(prefix + path, init));
}

/** Pass what it returns to `dataOf`. */
export const api = createClient<paths>({
  baseUrl: prefix,
  bodySerializer: (body: unknown) => (body instanceof FormData ? body : stringifyJson(body)),
  fetch: async (outgoing) => {
    const response = await send(outgoing);
    if (!isJson(response)) return response;
    const text = await response.text();
    // openapi-fetch calls json() only on a reply with a length, and else JSON.parse, which rounds long integers.
    const whole = new Response(text, { status: response.status, headers: { 'content-length': `${text.length}` } });
    return Object.assign(whole, { json: () => Promise.resolve(parseJson(text)) });
  },
});

/** The envelope's `data`: `dataOf(api.GET('/runs/{id}', { params: { path: { id } } }))`. */
export async function dataOf<Data>(reply: Promise<{ data?: { data?: Data } }>): Promise<NonNullable<Data>> {
  const data = (await reply).data?.data;
  if (data === undefined || data === null) throw new ApiError('The reply has no data.', 0);
  return data;
}
