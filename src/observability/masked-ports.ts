import type { Logger } from '../core/logger.js';
import type { Span, Tracer } from '../core/tracing.js';
import type { Mask } from './masking.js';

export function maskedLogger(logger: Logger, mask: Mask): Logger {
  const at =
    (level: keyof Logger): Logger['info'] =>
    (fields, message) =>
      logger[level](mask(fields), mask(message));
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** A span holds no content, so only the caller's ids can need masking. */
export function maskedTracer(tracer: Tracer, mask: Mask): Tracer {
  return {
    samples: tracer.samples?.bind(tracer),
    start(span) {
      const scope = mask(span.scope);
      return tracer.start(scope === span.scope ? span : (Object.create(span, { scope: { value: scope } }) as Span));
    },
  };
}
