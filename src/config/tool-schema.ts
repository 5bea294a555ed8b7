import { z } from 'zod';
import { choice, httpUrl, name, text } from './fields.js';
import { flag, timeout } from './values.js';

export const askUserName = 'ask_user';

export const toolName = name.refine(
  (value) => value !== askUserName,
  `${askUserName} is built in. Choose another name`,
);

/** What a tool takes in the same words, whether it is written in YAML or in code. */
export const toolFields = {
  description: text,
  effect: choice('read', 'idempotent', 'write').optional(),
  timeout: timeout.prefault('30s'),
};

const ownHeaders =
  /^(content-length|transfer-encoding|accept-encoding|connection|keep-alive|upgrade|expect|idempotency-key|traceparent|tracestate)$/i;

const headers = z.record(
  z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'Not a valid header name')
    .refine((header) => !ownHeaders.test(header), 'The gateway sets this header itself. Remove it'),
  z
    .string()
    .trim()
    .regex(/^[\t\x20-\x7e]*$/, 'A header can hold only printable ASCII on one line'),
);

const http = z.strictObject({
  method: choice('GET', 'POST', 'PUT', 'PATCH', 'DELETE').default('GET'),
  url: httpUrl,
  headers: headers.default({}),
});

/** One entry of `tools:` in gateway.yaml. */
export const toolSchema = z
  .strictObject({
    ...toolFields,
    parameters: z.record(z.string(), z.unknown()).default({ type: 'object', properties: {} }),
    http: http.optional(),
    module: text.optional(),
    bind: z.record(z.string(), text).default({}),
    error_when: text.optional(),
    approval: z
      .union([flag, text], { error: 'Write true, false or a condition such as args.amount > 500' })
      .default(false),
  })
  .refine((tool) => !tool.http !== !tool.module, 'Give a tool either "http" or "module"');

export type ToolSettings = z.output<typeof toolSchema>;
export type HttpSettings = z.output<typeof http>;
