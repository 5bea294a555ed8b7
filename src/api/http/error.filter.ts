import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import { type ErrorName, GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { AgentGateway } from '../../gateway.js';
import { logRefusal } from '../refusal-log.js';
import { envelope } from './envelope.js';
import { Exchange } from './exchange.js';
import { bodyTooLarge, notJson } from './json-body.js';

const maxLoggedPath = 200;
const bodyRefusals = [400, 413, 415];
const namesByStatus: Partial<Record<number, ErrorName>> = {
  401: 'unauthorized',
  403: 'forbidden',
};

/** Also for what Nest and Fastify refuse by themselves. */
function toGatewayError(thrown: unknown): GatewayError {
  const status = thrown instanceof HttpException ? thrown.getStatus() : isObject(thrown) && thrown.statusCode;
  if (!(thrown instanceof Error) || typeof status !== 'number' || status >= 500) return GatewayError.from(thrown);
  if (status === 413) return bodyTooLarge();
  if (status === 415) return notJson();
  if (status === 404) return new GatewayError('not_found', `${thrown.message}. The routes are described at /docs.`);
  return new GatewayError(namesByStatus[status] ?? 'invalid_request', thrown.message);
}

/** The one place where an error becomes a reply. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  constructor(private readonly gateway: AgentGateway) {}

  catch(thrown: unknown, host: ArgumentsHost): void {
    this.answer(thrown, Exchange.in(host));
  }

  answer(thrown: unknown, exchange: Exchange): void {
    const { reply, outgoing, stream } = exchange;
    const error = toGatewayError(thrown);
    const { status, retryAfterMs = 1000 } = error;
    if (!exchange.principal && bodyRefusals.includes(status)) void this.logAsSender(error, exchange);
    else this.log(error, exchange, exchange.principal?.tenant);
    this.gateway.metrics.refused(error.error);
    // A client that is still sending its body would not come to read the refusal.
    exchange.incoming.resume();
    if (outgoing.headersSent) return stream?.finish(error);
    if (status === 401) reply.header('www-authenticate', 'Bearer');
    if (status === 429 || status === 503)
      reply.header('retry-after', String(Math.max(1, Math.ceil(retryAfterMs / 1000))));
    reply.status(status).header('x-error', error.error);
    exchange.sendJson(this.bodyOf(error, exchange));
  }

  /** Another protocol's filter overrides this with its own shape. */
  protected bodyOf(error: GatewayError, { trace }: Exchange): string {
    return envelope(trace.traceId, error);
  }

  /** A body can be refused before the guard has said whose it is, and only that tenant's admins are shown the line. */
  private async logAsSender(error: GatewayError, exchange: Exchange): Promise<void> {
    const tenantOf = async (): Promise<string> => (await this.gateway.credentials.ofRequest(exchange.incoming)).tenant;
    this.log(error, exchange, await tenantOf().catch(() => undefined));
  }

  private log(error: GatewayError, { trace, incoming: { method, url = '' } }: Exchange, tenant?: string): void {
    const path = url.split('?', 1)[0]?.slice(0, maxLoggedPath);
    logRefusal(this.gateway.logger, 'request', error, { trace_id: trace.traceId, tenant, method, path });
  }
}
