import type { ModelSettings } from '../config/model-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Operation } from '../core/tracing.js';
import type { Usage } from '../core/usage.js';
import type { Answer, Send, UpstreamCall } from './call.js';

type Price = ModelSettings['price'];

/** What a span records of a reply. */
export type Measured = Pick<Answer, 'usage'> & Partial<Pick<Answer, 'finish' | 'responseModel' | 'firstTokenMs'>>;

export function priced(usage: Usage, price: Price): Usage {
  if (!price) return usage;
  return { ...usage, cost: (usage.inputTokens * price.input + usage.outputTokens * price.output) / 1_000_000 };
}

/** Opens one span around a call and its retries, and puts a price on its usage. */
export function withSpan<Request extends UpstreamCall, Reply extends Measured>(
  next: Send<Request, Reply>,
  operation: Operation,
  price: Price,
): Send<Request, Reply> {
  return async (call) => {
    const span = call.span?.child(operation);
    try {
      const reply = await next({ ...call, span });
      const { finish: status, responseModel, firstTokenMs } = reply;
      const usage = priced(reply.usage, price);
      span?.end({ status, usage, responseModel, firstTokenMs });
      return price ? { ...reply, usage } : reply;
    } catch (error) {
      const { aborted } = call.signal;
      const cause: unknown = aborted ? call.signal.reason : error;
      span?.end({ error: cause instanceof GatewayError ? cause.error : aborted ? 'aborted' : 'internal_error' });
      throw error;
    }
  };
}
