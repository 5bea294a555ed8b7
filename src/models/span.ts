import type { ModelSettings } from '../config/model-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Operation, SpanContent } from '../core/tracing.js';
import type { Usage } from '../core/usage.js';
import type { Answer, Call, Send, UpstreamCall } from './call.js';

type Price = ModelSettings['price'];

/** What a span records of a reply. */
export type Measured = Pick<Answer, 'usage'> & Partial<Pick<Answer, 'finish' | 'responseModel' | 'firstTokenMs'>>;

export function priced(usage: Usage, price: Price): Usage {
  if (!price) return usage;
  return { ...usage, cost: (usage.inputTokens * price.input + usage.outputTokens * price.output) / 1_000_000 };
}

/** Only a chat has any. */
function contentOf(
  { instructions, messages }: Partial<Call>,
  { blocks }: Partial<Answer> = {},
): SpanContent | undefined {
  return messages && { instructions, input: messages, output: blocks && { blocks } };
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
      span?.end({ status, usage, responseModel, firstTokenMs }, contentOf(call, reply));
      return price ? { ...reply, usage } : reply;
    } catch (error) {
      const { aborted } = call.signal;
      const cause: unknown = aborted ? call.signal.reason : error;
      const name = cause instanceof GatewayError ? cause.error : aborted ? 'aborted' : 'internal_error';
      span?.end({ error: name }, contentOf(call));
      throw error;
    }
  };
}
