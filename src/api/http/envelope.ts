import { type CallHandler, type ExecutionContext, Injectable, type NestInterceptor } from '@nestjs/common';
import { map, type Observable } from 'rxjs';
import { GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { RunError } from '../../runs/run-error.js';
import { Exchange } from './exchange.js';

export const jsonType = 'application/json; charset=utf-8';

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

@Injectable()
export class EnvelopeInterceptor implements NestInterceptor {
  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<string | undefined> {
    const { reply, outgoing, trace } = Exchange.in(context);
    const wrap = (data: unknown): string | undefined => {
      if (outgoing.headersSent) return undefined;
      reply.header('content-type', jsonType).header('x-trace-id', trace.traceId);
      return envelope(trace.traceId, data);
    };
    return next.handle().pipe(map(wrap));
  }
}
