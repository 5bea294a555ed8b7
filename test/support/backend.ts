import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { parseJson, stringifyJson } from '../../src/core/json.js';

export interface BackendCall {
  method: string;
  /** Without the query. */
  path: string;
  /** The query and the JSON body together. */
  args: any;
  /** The body as it was sent. */
  body: string;
  headers: IncomingHttpHeaders;
  /** Its `Idempotency-Key`. */
  key?: string;
  /** Resolves when it is answered, or when its sender hangs up. */
  closed: Promise<unknown>;
}

/** Nothing is a 200 with `{ "ok": true }`. `reset` breaks the connection. */
export type BackendReply = { status?: number; body?: unknown } | 'reset' | undefined | void;
export type BackendHandler = (call: BackendCall) => BackendReply | Promise<BackendReply>;

export interface Backend {
  url: string;
  /** Every request in order of arrival, noted before it is answered. */
  ledger: BackendCall[];
  handler: BackendHandler;
  close(): Promise<void>;
}

/** Holds a handler at a known point, so that a test never has to guess with a sleep. */
export class Gate {
  /** How many have come to it, open or not. */
  arrivals = 0;
  open!: () => void;
  private readonly opened = new Promise<void>((resolve) => (this.open = resolve));
  private arrive!: () => void;
  /** Resolves at the first arrival. */
  readonly reached = new Promise<void>((resolve) => (this.arrive = resolve));

  readonly pass = () => {
    this.arrivals++;
    this.arrive();
    return this.opened;
  };

  /** A handler that gives `outcome` once the gate is open. */
  before<Outcome>(outcome: Outcome) {
    return () => this.pass().then(() => outcome);
  }
}

/** A REST service on loopback that takes any request. It does not deduplicate, so its ledger shows every repeat. */
export async function startBackend(handler: BackendHandler = () => undefined): Promise<Backend> {
  async function serve(request: IncomingMessage, response: ServerResponse) {
    const { headers } = request;
    const { pathname: path, searchParams } = new URL(request.url!, backend.url);
    const closed = new Promise((resolve) => response.on('close', resolve));
    const body = await text(request);
    const args = { ...Object.fromEntries(searchParams), ...(body ? (parseJson(body) as object) : {}) };
    const key = headers['idempotency-key'] as string | undefined;
    const call = { method: request.method!, path, args, body, headers, key, closed };
    backend.ledger.push(call);
    const reply = await backend.handler(call);
    if (reply === 'reset') return void request.socket.resetAndDestroy();
    response.writeHead(reply?.status ?? 200, { 'content-type': 'application/json' });
    response.end(stringifyJson(reply?.body ?? { ok: true }));
  }

  const server = createServer((request, response) => void serve(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const backend: Backend = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ledger: [],
    handler,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
  return backend;
}
