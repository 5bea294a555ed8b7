import { stringifyJson } from '../../core/json.js';
import type { Arguments, Effect, ToolContext } from '../../core/tool.js';
import { type Backend, fingerprint } from '../backend.js';
import { attachReturned } from '../returned-media.js';
import type { HeaderSet } from './header-template.js';
import type { HttpClient, HttpRequest } from './http-client.js';
import { readReply } from './reply.js';
import type { UrlTemplate } from './url-template.js';

const fileTypes = /^(?:(?:image|audio|video)\/(?!svg)[\w.+-]+|application\/(?:pdf|vnd\.openxmlformats[\w.-]+))/i;

/** Where a call's arguments go in its request. Throws a `ToolError` for those that cannot be sent. */
export type Placement = (args: Arguments) => Pick<HttpRequest, 'path' | 'body'> & { headers?: Record<string, string> };

export interface Endpoint {
  readonly method: string;
  readonly url: UrlTemplate;
  readonly headers: HeaderSet;
  readonly effect: Effect;
  /** The default puts what the address does not take in the query of a GET, and else in a JSON body. */
  readonly place?: Placement;
}

function defaultPlacement({ method, url }: Endpoint): Placement {
  return (args) => {
    const rest = url.rest(args);
    if (method === 'GET') return { path: url.render(args, rest) };
    const body = method === 'DELETE' && !rest.length ? undefined : stringifyJson(Object.fromEntries(rest));
    return { path: url.render(args, []), body };
  };
}

/** What a service is told about a call, beside its arguments. */
export function callHeaders({ traceHeaders, idempotencyKey }: ToolContext, effect: Effect): Record<string, string> {
  return effect === 'read' ? traceHeaders : { ...traceHeaders, 'idempotency-key': idempotencyKey };
}

export function httpBackend(endpoint: Endpoint, client: HttpClient): Backend {
  const { method, url, headers, effect, place = defaultPlacement(endpoint) } = endpoint;
  return {
    target: `${method} ${url.origin} ${fingerprint(url.address)}`,
    checkCaller: headers.render,
    checkArguments: place,
    async call(args, context) {
      const { path, body, headers: placed } = place(args);
      const request: HttpRequest = {
        origin: url.origin,
        path,
        method,
        headers: {
          accept: 'application/json, */*;q=0.8',
          ...(body !== undefined && { 'content-type': 'application/json' }),
          ...placed,
          ...headers.render(context),
          ...callHeaders(context, effect),
        },
        body,
        repeatable: effect !== 'write',
        signal: context.signal,
      };
      const reply = await client.send(request);
      const { status, truncated } = reply;
      const [mediaType] = fileTypes.exec(reply.headers['content-type'] ?? '') ?? [];
      if (!mediaType || status >= 300 || truncated) return { value: readReply(request, reply), status };
      const value = `[The service returned a file ${await attachReturned(context.media, reply.body, mediaType)}]`;
      return { value, status, isFile: true };
    },
  };
}
