import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import { map, type Observable } from 'rxjs';
import { GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { RunError } from '../../runs/asking/run-error.js';
import { Exchange } from './exchange.js';

/** The one shape of every reply, as JSON text, so that long integers keep their digits. */
export function envelope(traceId: string, outcome: unknown): string {
  if (!(outcome instanceof GatewayError)) {
    return stringifyJson({ code: 0, message: 'ok', trace_id: traceId, data: outcome ?? null });
  }
  const { code, error, message } = outcome;
  return stringifyJson({
    code,
    error,
    message,
    trace_id: traceId,
    data: outcome instanceof RunError ? outcome.run : null,
  });
}

/** Sends the reply itself, so that a host application's global interceptors cannot wrap it once more. */
@Injectable()
export class EnvelopeInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const exchange = Exchange.in(context);
    const send = (data: unknown): void => {
      if (!exchange.outgoing.headersSent) exchange.sendJson(envelope(exchange.trace.traceId, data));
    };
    return next.handle().pipe(map(send));
  }
}
