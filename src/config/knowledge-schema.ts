import { z } from 'zod';
import { tenant } from './access-schema.js';
import { name, text } from './fields.js';
import { sourceSchema } from './knowledge-source-schema.js';
import { size } from './media-schema.js';
import { count, flag, numeric, timeout } from './values.js';

export const maxTopK = 100;

/** A model's name, or a mapping that has it under `model`. */
function modelWith<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape & { model: typeof text }>>> {
  const mapping = z.strictObject({ ...shape, model: text });
  return z.preprocess((value) => (typeof value === 'string' ? { model: value } : value), mapping);
}

const upTo = (most: number): z.ZodType<number, number | string> =>
  count.pipe(z.number().max(most, `This can be at most ${most}`));

/** One entry of `knowledge:` in gateway.yaml. */
export const baseSchema = z
  .strictObject({
    description: z.string().trim().default('').describe("What is in it. An agent's model reads this."),
    chunk_size: upTo(8192)
      .pipe(z.number().min(32, 'A chunk has at least 32 tokens'))
      .default(512)
      .describe('In tokens.'),
    chunk_overlap: numeric(z.number().int().min(0)).optional().describe('In tokens. An eighth of chunk_size.'),
    top_k: upTo(maxTopK).default(5).describe('Passages that a search gives.'),
    embedding: modelWith({
      query_prefix: z.string().default(''),
      document_prefix: z.string().default(''),
      weight: numeric(z.number().min(0).max(1)).optional(),
    })
      .optional()
      .describe('One of "models". Without it, the base is searched by keywords alone.'),
    rerank: modelWith({ candidates: upTo(maxTopK).default(30) })
      .optional()
      .describe('One of "models", which puts the best candidates in order.'),
    vision: text.optional().describe('One of "models", which captions figures.'),
    timeout: timeout.prefault('10s').describe('Of one search.'),
    source: sourceSchema.optional().describe('A folder or a bucket that the base follows. All tenants then read it.'),
    shared: flag.default(false).describe('All tenants read the same documents, and only the owner changes them.'),
    owner: tenant.default('default').describe('The tenant that manages a base that all tenants read.'),
    max_file_bytes: size.pipe(z.number().max(256 * 1024 ** 2, 'One file can be at most 256MB')).prefault('50MB'),
    max_queued: count.default(100_000).describe('Documents of one tenant that may wait to be indexed.'),
  })
  .refine((base) => (base.chunk_overlap ?? 0) <= base.chunk_size / 2, {
    path: ['chunk_overlap'],
    error: 'The overlap can be at most half of chunk_size',
  });

/** `policies:` with nothing under it is a base with the defaults. */
export const knowledgeSchema = z
  .record(
    name,
    z.preprocess((base: z.input<typeof baseSchema> | null) => base ?? {}, baseSchema),
  )
  .default({});

export type BaseSettings = z.output<typeof baseSchema>;

/** Where the documents are. */
export type KnowledgeLocation =
  | { readonly kind: 'embedded'; readonly file: string; readonly replaces?: string }
  | { readonly kind: 'postgres'; readonly url: string }
  | { readonly kind: 'remote'; readonly url: string; readonly apiKey?: string };
