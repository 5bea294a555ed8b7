import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { type ArgumentsHost, createParamDecorator } from '@nestjs/common';
import { namedUser, overseerOf, type Principal, type Viewer, viewerOf } from '../../access/principal.js';
import { GatewayError } from '../../core/errors.js';
import type { TraceContext } from '../../core/tracing.js';
import { readTraceContext } from '../../observability/index.js';
import { Attendance, type AttendanceOptions } from '../../runs/asking/attendance.js';
import { idRule } from '../../runs/asking/query-rules.js';

export const jsonType = 'application/json; charset=utf-8';

const exchangeKey = Symbol('exchange');

/** What Fastify's and Express's requests and replies have in common, since a host application may use either. */
export interface Request {
  readonly raw?: IncomingMessage;
  readonly headers: IncomingHttpHeaders;
  [exchangeKey]?: Exchange;
}

export interface Reply {
  readonly raw?: ServerResponse;
  status(status: number): Reply;
  header(name: string, value: string): Reply;
  getHeaders(): OutgoingHttpHeaders;
  send(body: string): unknown;
  hijack?(): unknown;
}

/** One request and its reply. */
export class Exchange {
  /** A protocol that carries the trace in its body replaces the headers' one. */
  trace: TraceContext;
  readonly incoming: IncomingMessage;
  readonly outgoing: ServerResponse;
  /** Set by the guard. */
  principal?: Principal;
  /** Set when the reply is an event stream, which ends with the outcome in place of a status. */
  stream?: { finish(outcome: unknown): void };

  private constructor(
    request: Request,
    readonly reply: Reply,
  ) {
    this.incoming = request.raw ?? (request as IncomingMessage);
    this.outgoing = reply.raw ?? (reply as unknown as ServerResponse);
    this.trace = readTraceContext(this.header('traceparent'), this.header('tracestate'));
  }

  static of(request: Request, reply: Reply): Exchange {
    return (request[exchangeKey] ??= new Exchange(request, reply));
  }

  static in(host: ArgumentsHost): Exchange {
    return Exchange.of(host.getArgByIndex(0), host.getArgByIndex(1));
  }

  /** An empty header counts as absent. */
  header(name: string): string | undefined {
    const value = this.incoming.headers[name];
    return typeof value === 'string' && value !== '' ? value : undefined;
  }

  get idempotencyKey(): string | undefined {
    return this.idHeader('Idempotency-Key');
  }

  /** The tenant, and the user that the credentials fix or that the request names. */
  viewer(named?: string): Viewer {
    return viewerOf(this.admitted, this.user(named));
  }

  /** For masked views. An admin sees the whole tenant or the named user, even when the credentials fix one. */
  operator(named?: string): Viewer {
    if (!this.admitted.roles.includes('admin')) return this.viewer(named);
    return viewerOf({ ...this.admitted, userId: undefined }, this.user(named));
  }

  /** The whole tenant. The user is only the one who acts. */
  overseer(named?: string): Viewer {
    return overseerOf(this.admitted, this.user(named));
  }

  /** Makes this caller wait for a run, for as long as its connection is open. */
  attend(options: Omit<AttendanceOptions, 'trace'> = {}): Attendance {
    const attendance = new Attendance({ ...options, trace: this.trace });
    const { outgoing } = this;
    if (outgoing.destroyed) attendance.leave();
    else outgoing.on('close', () => outgoing.writableFinished || attendance.leave());
    return attendance;
  }

  sendJson(json: string): void {
    this.reply.header('content-type', jsonType).header('x-trace-id', this.trace.traceId).send(json);
  }

  private user(named?: string): string | undefined {
    return namedUser(named, this.idHeader('X-User-Id'));
  }

  /** Once the reply has been sent, or its caller has left. */
  whenClosed(listener: () => void): void {
    if (this.outgoing.destroyed) listener();
    else this.outgoing.once('close', listener);
  }

  private get admitted(): Principal {
    if (!this.principal) throw new Error('This route has no guard.');
    return this.principal;
  }

  idHeader(name: string): string | undefined {
    const sent = this.header(name.toLowerCase());
    if (sent === undefined) return undefined;
    const value = Buffer.from(sent, 'latin1').toString();
    const problem = value.includes('\uFFFD') ? 'must be in UTF-8' : idRule(value);
    if (problem) throw new GatewayError('invalid_request', `${name} ${problem}.`);
    return value;
  }
}

/** Injects the `Exchange`. */
export const Http = createParamDecorator((_data: unknown, context) => Exchange.in(context));
