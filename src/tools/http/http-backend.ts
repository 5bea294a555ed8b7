import { createHash } from 'node:crypto';
import { stringifyJson } from '../../core/json.js';
import type { Arguments, Caller, Effect } from '../../core/tool.js';
import type { Backend } from '../backend.js';
import type { HttpClient, HttpRequest } from './http-client.js';
import { readReply } from './reply.js';
import type { UrlTemplate } from './url-template.js';

export interface Endpoint {
  readonly method: string;
  readonly url: UrlTemplate;
  /** By their names in lower case. */
  readonly headers: readonly (readonly [string, (caller: Caller) => string])[];
  readonly effect: Effect;
}

export function httpBackend({ method, url, headers, effect }: Endpoint, client: HttpClient): Backend {
  function place(args: Arguments): Pick<HttpRequest, 'path' | 'body'> {
    const rest = url.rest(args);
    if (method === 'GET') return { path: url.render(args, rest) };
    const body = method === 'DELETE' && !rest.length ? undefined : stringifyJson(Object.fromEntries(rest));
    return { path: url.render(args, []), body };
  }

  const headersOf = (caller: Caller): Record<string, string> =>
    Object.fromEntries(headers.map(([name, render]) => [name, render(caller)]));

  return {
    // A path or a query may hold a secret.
    target: `${method} ${url.origin} ${createHash('sha256').update(url.address).digest('hex').slice(0, 16)}`,
    checkCaller: headersOf,
    checkArguments: place,
    async call(args, context) {
      const { path, body } = place(args);
      const request: HttpRequest = {
        origin: url.origin,
        path,
        method,
        headers: {
          accept: 'application/json, */*;q=0.8',
          'accept-encoding': 'identity',
          'user-agent': 'agent-gateway',
          ...(body !== undefined && { 'content-type': 'application/json' }),
          ...headersOf(context),
          ...context.traceHeaders,
          ...(effect !== 'read' && { 'idempotency-key': context.idempotencyKey }),
        },
        body,
        repeatable: effect !== 'write',
        signal: context.signal,
      };
      const reply = await client.send(request);
      return { value: readReply(request, reply), status: reply.status };
    },
  };
}
