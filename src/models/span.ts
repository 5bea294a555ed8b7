import type { ModelSettings } from '../config/model-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Operation } from '../core/tracing.js';
import type { Usage } from '../core/usage.js';
import type { Generate } from './call.js';

type Price = ModelSettings['price'];

export function priced(usage: Usage, price: Price): Usage {
  if (!price) return usage;
  return { ...usage, cost: (usage.inputTokens * price.input + usage.outputTokens * price.output) / 1_000_000 };
}

/** Opens one span around a call and its retries, and puts a price on its usage. */
export function withSpan(next: Generate, operation: Operation, price: Price): Generate {
  return async (call) => {
    const span = call.span.child(operation);
    try {
      const { blocks, finish, model, responseModel, firstTokenMs, usage: counted } = await next({ ...call, span });
      const usage = priced(counted, price);
      span.end({ status: finish, usage, responseModel, firstTokenMs });
      return { blocks, finish, usage, model };
    } catch (error) {
      const { aborted } = call.signal;
      const cause: unknown = aborted ? call.signal.reason : error;
      span.end({ error: cause instanceof GatewayError ? cause.error : aborted ? 'aborted' : 'internal_error' });
      throw error;
    }
  };
}
