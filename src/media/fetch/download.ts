import { unescape } from 'node:querystring';
import { type Dispatcher, fetch, type Response } from 'undici';
import { invalid } from '../processing/refusals.js';
import { checkSize, collect, type Fetched, type Limits } from './fetched.js';

const maxRedirects = 5;
const redirects = new Set([301, 302, 303, 307, 308]);

async function readBody(url: URL, response: Response, maxBytes: number): Promise<Fetched> {
  if (response.status !== 200 || !response.body)
    throw invalid(`${url.host} answered ${response.status} to the media URL.`);
  checkSize(Number(response.headers.get('content-length')), maxBytes);
  return {
    // fetch has undone any content encoding, so this counts the decompressed bytes.
    bytes: await collect(response.body, maxBytes),
    mediaType: response.headers.get('content-type') ?? undefined,
    name: unescape(url.pathname).split(/[/\\]/).at(-1) || undefined,
  };
}

export async function download(first: URL, dispatcher: Dispatcher, { maxBytes, signal }: Limits): Promise<Fetched> {
  let url = first;
  for (let hops = 0; hops <= maxRedirects; hops++) {
    if (!/^https?:$/.test(url.protocol)) throw invalid(`Media is fetched by http or https, not by ${url.protocol}`);
    if (url.username || url.password)
      throw invalid('A media URL cannot hold a user name or password. Use a signed URL.');
    const headers = { 'user-agent': 'agent-gateway' };
    const response = await fetch(url, { dispatcher, signal, headers, redirect: 'manual' }).catch(throwCause);
    try {
      if (!redirects.has(response.status)) return await readBody(url, response, maxBytes).catch(throwCause);
    } finally {
      await response.body?.cancel().catch(() => undefined);
    }
    const location = response.headers.get('location');
    const next = location && URL.parse(location, url.href);
    if (!next) throw invalid(`${url.host} redirected the media URL to no valid address.`);
    url = next;
  }
  throw invalid(`The media URL redirects more than ${maxRedirects} times.`);
}

/** fetch wraps whatever went wrong, the address guard's refusal too, in a TypeError that says nothing. */
function throwCause(error: unknown): never {
  throw (error as Error | undefined)?.name === 'TypeError' ? ((error as Error).cause ?? error) : error;
}
