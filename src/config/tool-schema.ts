import { z } from 'zod';
import { builtinFields, checkBuiltin } from './builtin-tool-schema.js';
import { choice, httpUrl, name, text } from './fields.js';
import { count, flag, numeric, timeout } from './values.js';

export const askUserName = 'ask_user';
export const defaultTimeoutMs = 30_000;

export const toolName = name.refine(
  (value) => value !== askUserName,
  `${askUserName} is built in. Choose another name`,
);

/** What a tool takes in the same words, whether it is written in YAML or in code. */
export const toolFields = {
  description: text,
  effect: choice('read', 'idempotent', 'write').optional(),
  timeout: timeout.default(defaultTimeoutMs),
};

/** Headers that the gateway sets itself. */
export const ownHeaders =
  /^(content-length|transfer-encoding|accept-encoding|connection|keep-alive|upgrade|expect|idempotency-key|traceparent|tracestate)$/i;

export const headers = z.record(
  z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'Not a valid header name')
    .refine((header) => !ownHeaders.test(header), 'The gateway sets this header itself. Remove it'),
  z
    .string()
    .trim()
    .regex(/^[\t\x20-\x7e]*$/, 'A header can hold only printable ASCII on one line'),
);

/** An http(s) address, or nacos://service-name/path. */
export const serviceUrl = text.superRefine((value, context) => {
  if (!/^nacos:/i.test(value)) {
    for (const { message } of httpUrl.safeParse(value).error?.issues ?? []) context.addIssue(message);
  } else if (!/^nacos:\/\/[\w.-]+($|[/?])/i.test(value)) {
    context.addIssue('Write nacos://service-name/path, with no port, group or {placeholder} in the name');
  }
});

const http = z.strictObject({
  method: choice('GET', 'POST', 'PUT', 'PATCH', 'DELETE').default('GET'),
  url: serviceUrl,
  headers: headers.default({}),
});

const mcp = z
  .strictObject({
    url: serviceUrl.optional(),
    headers: headers.optional(),
    command: text.optional(),
    args: z.array(z.string()).optional(),
    env: z.record(z.string(), z.string()).optional(),
    stderr: choice('ignore', 'inherit').optional(),
  })
  .refine(({ url, command }) => !url !== !command, 'Give either "url" or "command"')
  .refine(({ url, args, env, stderr }) => !url || !(args ?? env ?? stderr), 'args, env and stderr go with "command"');

export const breaker = z.strictObject({
  failures: count.optional(),
  rate: numeric(z.number().positive().max(1, 'Write a share, such as 0.5 for half of the calls')).optional(),
  window: numeric(z.number().int().positive().max(1000)).default(20),
  reset: timeout.prefault('30s'),
  fallback: text.optional(),
});

const policy = z.strictObject({
  description: text.optional(),
  effect: toolFields.effect,
  timeout: timeout.optional(),
  bind: z.record(z.string(), text).optional(),
  error_when: text.optional(),
  approval: z.union([flag, text], { error: 'Write true, false or a condition such as args.amount > 500' }).optional(),
});

const entry = policy.extend({
  parameters: z.record(z.string(), z.unknown()).optional(),
  http: http.optional(),
  module: text.optional(),
  ...builtinFields,
  openapi: text
    .refine(
      (value) => !value.includes('://') || serviceUrl.safeParse(value).success,
      'Write the path of a file, or an http(s) or nacos:// address without a user name or a password',
    )
    .optional(),
  mcp: mcp.optional(),
  a2a: z.strictObject({ url: serviceUrl, headers: headers.optional() }).optional(),
  base_url: serviceUrl.refine((url) => !/[?#{}]/.test(url), 'Leave out the query and any {placeholder}').optional(),
  headers: headers.optional(),
  operations: z.array(text).min(1, 'List at least one operation').optional(),
  overrides: z.record(z.string(), policy.extend({ name: toolName.optional() })).optional(),
  refresh: timeout.optional(),
  startup_wait: timeout.optional(),
  breaker: breaker.optional(),
});

const kinds = ['http', 'module', 'builtin', 'openapi', 'mcp', 'a2a'] as const;
const sourceKinds = ['openapi', 'mcp', 'a2a'];

/** The keys that only some kinds of entry take. */
const kindsOfKey: Readonly<Record<string, readonly string[]>> = {
  description: ['http', 'module', 'builtin', 'a2a'],
  parameters: ['http', 'module'],
  bind: ['http', 'module', ...sourceKinds],
  breaker: ['http', 'builtin', ...sourceKinds],
  service: ['builtin'],
  sandbox: ['builtin'],
  base_url: ['openapi'],
  headers: sourceKinds,
  operations: ['openapi', 'mcp'],
  overrides: ['openapi', 'mcp'],
  refresh: sourceKinds,
  startup_wait: sourceKinds,
};

function checkKind(tool: ToolSettings, context: z.RefinementCtx): void {
  const report = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  const [kind, second] = kinds.filter((one) => tool[one]);
  if (!kind || second) {
    report([], 'Give a tool either "http" or "module", a "builtin", or a source "openapi", "mcp" or "a2a"');
    return;
  }
  for (const [key, takers] of Object.entries(kindsOfKey)) {
    if (tool[key as keyof ToolSettings] === undefined || takers.includes(kind)) continue;
    report([key], `This goes with ${takers.join(' or ')}, not with ${kind}. Move or remove it`);
  }
  checkBuiltin(tool, report);
  if ((tool.http ?? tool.module) && !tool.description) report(['description'], 'This is required. Add it');
  if (tool.mcp?.command && (tool.headers ?? tool.mcp.headers)) report(['mcp'], 'A command takes "env", not "headers"');
  for (const key of Object.keys(tool.overrides ?? {})) {
    if (tool.operations?.includes(key) === false) report(['overrides', key], 'This is not in "operations". Add it');
  }
}

/** One entry of `tools:` in gateway.yaml: a tool, or a source of tools. */
export const toolSchema = entry.superRefine(checkKind);

export type ToolSettings = z.output<typeof entry>;
export type PolicySettings = z.output<typeof policy>;
export type HttpSettings = z.output<typeof http>;
export type McpSettings = z.output<typeof mcp>;
export type BreakerSettings = z.output<typeof breaker>;
