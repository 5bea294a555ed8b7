import { GatewayError, type ErrorName } from '../core/errors.js';
import type { Model } from '../core/model.js';
import type { Generate } from './call.js';

export interface Upstream extends Pick<Model, 'contextWindow' | 'accepts'> {
  readonly generate: Generate;
}

/** A moderation refusal is not among them: asking around until a model agrees would defeat it. */
const worthAnotherModel = new Set<ErrorName>([
  'upstream_unavailable',
  'upstream_busy',
  'upstream_rejected',
  'context_overflow',
  'media_not_accepted',
]);

/** If any model may recover, the chain may, so a passing failure outranks a lasting one. */
function combine(failures: readonly GatewayError[]): GatewayError {
  const passing = failures.filter(({ status }) => status === 503);
  const leading = passing.find(({ error }) => error === 'upstream_unavailable') ?? passing[0] ?? failures[0];
  const waits = passing.map(({ retryAfterMs }) => retryAfterMs ?? 1000);
  return new GatewayError(leading?.error ?? 'internal_error', failures.map(({ message }) => message).join(' '), {
    cause: leading?.cause,
    retryAfterMs: waits.length > 0 ? Math.min(...waits) : undefined,
    backOff: failures.every(({ backOff }) => backOff),
  });
}

/** Asks each upstream in turn until one answers. Throws only `GatewayError`s and the signal's reason. */
export function fallbackChain(name: string, upstreams: readonly Upstream[]): Model {
  const last = upstreams.at(-1);
  return {
    name,
    contextWindow: Math.max(...upstreams.map(({ contextWindow }) => contextWindow)),
    accepts: upstreams[0]?.accepts,
    async generate(request) {
      const failures: GatewayError[] = [];
      for (const upstream of upstreams) {
        try {
          const call = upstream === last ? request : { ...request, hasFallback: true };
          const { blocks, finish, usage, model } = await upstream.generate(call);
          return { blocks, finish, usage, model };
        } catch (error) {
          request.signal.throwIfAborted();
          const failure = GatewayError.from(error);
          if (!worthAnotherModel.has(failure.error)) throw failure;
          failures.push(failure);
        }
      }
      throw combine(failures);
    },
  };
}
