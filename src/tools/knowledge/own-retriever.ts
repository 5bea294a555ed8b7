import { z } from 'zod';
import { formatPath } from '../../config/problems.js';
import type { RetrieverSettings } from '../../config/retrieval-schema.js';
import { GatewayError } from '../../core/errors.js';
import type { Passage, Retriever } from '../../core/knowledge.js';
import { unlessAborted } from '../../core/unless-aborted.js';
import { ToolError } from '../../core/tool.js';

/** A knowledge base whose searches the user's own class or service answers. */
export interface OwnRetriever extends Retriever {
  readonly description?: string;
}

const optional = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

export const documentId = z.union([z.string().min(1), z.number(), z.bigint()]).transform(String);

export const passageFields = {
  title: optional(z.string()).transform((title) => title ?? ''),
  page: optional(
    z
      .number()
      .int()
      .nonnegative()
      .max(2 ** 31 - 1),
  ),
  url: optional(z.string()),
  text: z.string(),
  score: optional(z.number()).transform((score) => score ?? 0),
  metadata: optional(z.record(z.string(), z.unknown())),
};

const passages = z.array(
  z.object({
    ...passageFields,
    documentId,
    image: optional(z.object({ mediaType: z.string(), bytes: z.custom<Buffer>((bytes) => Buffer.isBuffer(bytes)) })),
  }),
);

/** Its error names the field, and never quotes a value. */
export function validated<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0] ?? { path: [], message: '' };
  throw new Error(`The retriever's reply is not as documented, at ${formatPath(path) || 'its top'}: ${message}`);
}

/** Holds a retriever to its time-out, its number of passages and their shape, whether or not it heeds them. */
export function ownRetriever(
  name: string,
  settings: Pick<RetrieverSettings, 'description' | 'top_k' | 'timeout'>,
  inner: Retriever,
): OwnRetriever {
  return {
    description: settings.description,
    checkCaller: inner.checkCaller?.bind(inner),
    async search(search): Promise<Passage[]> {
      const topK = search.topK ?? settings.top_k;
      // Held in a variable until the end, since `any` alone does not keep it from being collected.
      const timeout = AbortSignal.timeout(settings.timeout);
      const signal = AbortSignal.any([search.signal, timeout]);
      const span = search.span?.child({ kind: 'retrieval', base: name, topK });
      try {
        const found = await unlessAborted(Promise.resolve(inner.search({ ...search, topK, signal, span })), signal);
        const best = validated(passages, found).slice(0, topK);
        span?.end({ status: 'ok' });
        return best;
      } catch (error) {
        span?.end({ error: search.signal.aborted ? 'aborted' : 'upstream_unavailable' });
        search.signal.throwIfAborted();
        if (error instanceof GatewayError) throw error;
        const what = timeout.aborted ? `did not answer within ${settings.timeout} ms` : 'failed';
        const message = `The retriever ${name} ${what}. The gateway's log has the cause. Try again later.`;
        const cause = error instanceof ToolError ? error.cause : error;
        throw new GatewayError('upstream_unavailable', message, { cause, retryAfterMs: 1000 });
      }
    },
  };
}
