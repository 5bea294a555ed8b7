import type { Logger } from '../core/logger.js';
import type { Tracer } from '../core/tracing.js';
import type { Mask } from './masking.js';
import { maskedContent } from './span-content.js';
import { throttledWarning } from './throttled-warning.js';

const ignore = (): void => undefined;

/**
 * One tracer that tells all the given ones. One that throws or rejects is logged, and fails neither a run nor the rest.
 * Content goes only to those that ask for it, masked, and never that of a confidential span.
 */
export function combineTracers(tracers: readonly Tracer[], logger: Logger, mask?: Mask): Tracer {
  if (tracers.length === 0) return { start: () => ignore };
  const warn = throttledWarning(logger, 'A tracer failed');
  const sampler = tracers.find((tracer) => tracer.samples !== undefined);
  const isRead = mask && tracers.some((tracer) => tracer.readsContent);

  function guarded<Result>(call: () => Result): Result | undefined {
    try {
      const result = call();
      // TypeScript accepts an async function where nothing is to be returned.
      if (!(result instanceof Promise)) return result;
      result.catch(warn);
    } catch (error) {
      warn(error);
    }
    return undefined;
  }

  return {
    samples: (caller) => guarded(() => sampler?.samples?.(caller)) ?? caller.sampled,
    start(span) {
      const ends = tracers.map((tracer) => guarded(() => tracer.start(span)));
      return (outcome, content) => {
        const shown = isRead && content && !span.confidential ? guarded(() => maskedContent(content, mask)) : undefined;
        ends.forEach((end, index) => guarded(() => end?.(outcome, tracers[index]?.readsContent ? shown : undefined)));
      };
    },
  };
}
