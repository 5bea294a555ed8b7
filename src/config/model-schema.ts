import { z } from 'zod';
import { mediaKinds } from '../core/media.js';
import { choice } from './fields.js';
import { count, flag, numeric, timeout } from './values.js';

export const dialectNames = [
  'generic',
  'openai',
  'azure',
  'dashscope',
  'deepseek',
  'kimi',
  'gemini',
  'groq',
  'mistral',
  'cerebras',
  'openrouter',
  'vllm',
  'ollama',
  'llamacpp',
] as const;

const presetName = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.enum(dialectNames, { error: `Name one of these dialects: ${dialectNames.join(', ')}` }));

/** A preset's name, or a mapping that changes single fields of a preset. */
const dialect = z.preprocess(
  (value) => (typeof value === 'string' ? { preset: value } : value),
  z.strictObject({
    preset: presetName.optional(),
    max_tokens_field: z.enum(['max_tokens', 'max_completion_tokens']).optional(),
    always_stream: flag.optional(),
    stream_usage: flag.optional(),
    empty_content: z.enum(['null_value', 'empty_string']).optional(),
    echo_reasoning: flag.optional(),
    reasoning_placeholder: z.string().optional(),
    signature_placeholder: z.string().optional(),
    think_tags: z.enum(['leading', 'implied', 'off']).optional(),
    strict_turns: flag.optional(),
    short_call_ids: flag.optional(),
    tool_calls_in_text: flag.optional(),
    media: z.enum(['openai', 'dashscope']).optional(),
    json_schema: z.enum(['always', 'without_tools', 'never']).optional(),
  }),
);

const baseUrlHint = "Write the upstream's address with its scheme, such as https://api.openai.com/v1";

const baseUrl = z
  .string({ error: baseUrlHint })
  .trim()
  .transform((text, context) => {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.protocol !== 'http:' && url?.protocol !== 'https:') context.addIssue(baseUrlHint);
    else if (url.username || url.password) context.addIssue('Move the credentials from base_url to api_key or headers');
    // People paste the whole endpoint as often as its base.
    else return url.origin + url.pathname.replace(/(\/+(chat\/completions|embeddings))?\/*$/, '') + url.search;
    return text;
  });

const scalarText = z.union([z.string(), z.number().transform(String)], { error: 'Write a text' });

const headerValue = scalarText.pipe(
  z
    .string()
    .trim()
    .regex(/^[\t\x20-\x7e]*$/, 'This goes into an HTTP header, so it can hold only printable ASCII on one line'),
);

const headers = z.record(
  z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'Not a valid header name')
    .refine(
      (name) =>
        !/^(content-length|transfer-encoding|accept-encoding|connection|keep-alive|upgrade|expect)$/i.test(name),
      'The gateway sets this header itself',
    ),
  headerValue,
);

const reservedParams: Readonly<Record<string, string>> = {
  model: 'Set `model` beside `params`',
  messages: "The gateway writes the messages; set the agent's `instructions`",
  tools: "The gateway writes the tools; list them in the agent's `tools`",
  stream: 'The gateway streams when a caller listens; to stream always, set `dialect: { always_stream: true }`',
  stream_options: 'Set `dialect: { stream_usage: true }` or `false`',
};

const params = z.record(z.string(), z.unknown()).superRefine((values, context) => {
  for (const [key, message] of Object.entries(reservedParams)) {
    if (key in values) context.addIssue({ code: 'custom', path: [key], message });
  }
});

const pricePerMillion = numeric(z.number().nonnegative());

/** One entry of `models:` in gateway.yaml. Durations come out as milliseconds. */
export const modelSchema = z
  .strictObject({
    base_url: baseUrl,
    /** Empty: no Authorization header. */
    api_key: headerValue.nullish().transform((key) => key ?? ''),
    model: scalarText.pipe(z.string().trim().min(1, "Write the upstream's name for the model")),
    fallback: z.preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(z.string())).default([]),
    accepts: z
      .preprocess(
        (value) => (typeof value === 'string' ? value.split(',') : value),
        z.array(choice('text', ...mediaKinds)),
      )
      .transform((kinds) => kinds.filter((kind) => kind !== 'text'))
      .default([])
      .describe('What it takes beside text: image, audio, video, file. Anything else is converted or refused.'),
    retries: numeric(z.number().int().min(0).max(10)).default(2),
    breaker: z.strictObject({ failures: count.default(5), reset: timeout.prefault('30s') }).prefault({}),
    max_concurrency: count.default(100),
    max_queue: numeric(z.number().int().min(0)).default(1000),
    /** The default depends on the dialect. */
    context_window: count.optional(),
    max_output_tokens: count.optional(),
    /** The limits that are left out follow from the run's deadline. */
    timeouts: z
      .strictObject({
        first_token: timeout.optional(),
        between_tokens: timeout.optional(),
        total: timeout.prefault('10m'),
      })
      .prefault({}),
    headers: headers.default({}),
    params: params.default({}),
    price: z.strictObject({ input: pricePerMillion, output: pricePerMillion }).optional(),
    tracing: flag.default(true),
    dialect: dialect.default({}),
    /** The most texts and tokens in one request for embeddings. */
    embedding: z
      .strictObject({ batch_size: count.pipe(z.number().max(256)).default(10), batch_tokens: count.default(64_000) })
      .prefault({}),
  })
  .refine((model) => (model.max_output_tokens ?? 0) < (model.context_window ?? Infinity), {
    path: ['max_output_tokens'],
    error: 'The answer shares context_window with the prompt, so max_output_tokens must be smaller',
  });

export type ModelSettings = z.output<typeof modelSchema>;
