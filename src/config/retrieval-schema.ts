import { z } from 'zod';
import { choice, name, text } from './fields.js';
import { maxTopK } from './knowledge-schema.js';
import { breaker, headers, serviceUrl } from './tool-schema.js';
import { flag, numeric, timeout } from './values.js';

const topK = numeric(z.number().int().min(1).max(maxTopK));
const value = z.union([z.string(), z.number(), z.boolean()]);

const use = z.strictObject({
  name,
  top_k: topK.optional(),
  filter: z
    .record(text, z.union([value, z.array(value).min(1)], { error: 'Write text, a number, true, false or a list' }))
    .optional(),
  bind: z.record(text, text).optional(),
});

/** What an agent says of knowledge and of long-term memory. */
export const retrievalFields = {
  knowledge: z
    .array(z.preprocess((one: string | z.input<typeof use>) => (typeof one === 'string' ? { name: one } : one), use))
    .default([]),
  retrieval: choice('tool', 'prefetch', 'both').optional(),
  long_term_memory: flag.default(false),
};

/** What a retriever takes in the same words, whether it is an endpoint or a class. */
export const retrieverFields = {
  description: text.optional(),
  top_k: topK.default(5),
  timeout: timeout.prefault('10s'),
};

/** One entry of `retrievers:` in gateway.yaml. */
export const retrieverSchema = z.strictObject({
  ...retrieverFields,
  url: serviceUrl,
  headers: headers.default({}),
  breaker: breaker.optional(),
});

export type KnowledgeUse = z.output<typeof use>;
export type RetrieverSettings = z.output<typeof retrieverSchema>;
