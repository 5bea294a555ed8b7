import type { Logger } from '../core/logger.js';
import type { Span, SpanScope, Tracer } from '../core/tracing.js';
import type { Mask } from './masking.js';

export function maskedLogger(logger: Logger, mask: Mask): Logger {
  const at =
    (level: keyof Logger): Logger['info'] =>
    (fields, message) =>
      logger[level](mask(fields), mask(message));
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** Masks the caller's ids. */
export function maskedTracer(tracer: Tracer, mask: Mask): Tracer {
  // The spans of a run share their scope, and mostly follow each other.
  let last: readonly [given: SpanScope, masked: SpanScope] | undefined;
  return {
    samples: tracer.samples?.bind(tracer),
    readsContent: tracer.readsContent,
    start(span) {
      if (last?.[0] !== span.scope) last = [span.scope, mask(span.scope)];
      const [, scope] = last;
      return tracer.start(scope === span.scope ? span : (Object.create(span, { scope: { value: scope } }) as Span));
    },
  };
}
