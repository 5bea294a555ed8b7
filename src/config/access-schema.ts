import { z } from 'zod';
import { choice, httpUrl, name, text } from './fields.js';
import { count, duration, flag, numeric } from './values.js';

export const roles = ['invoke', 'approve', 'admin', 'metrics'] as const;
export type Role = (typeof roles)[number];

export const tenantPattern = /^[^\p{Cc}\p{Cs}]{1,128}$/u;

export const tenant = z.preprocess(
  (value: string | number) => (typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value),
  text.regex(tenantPattern, 'A tenant has 1 to 128 characters, on one line'),
);

export const agents = z.array(name).min(1, 'List at least one agent, or leave this out to allow all').optional();

const keySchema = z.strictObject({
  key: text.regex(/^[\x21-\x7e]*$/, 'A key goes into a header, so it can hold only printable ASCII without spaces'),
  name: text.max(128, 'A name has at most 128 characters').optional(),
  tenant: tenant.default('default'),
  roles: z
    .array(choice(...roles))
    .min(1, `List at least one of: ${roles.join(', ')}`)
    .default(['invoke']),
  agents,
  any_tenant: flag.optional().describe("For a gateway's key at a knowledge service: X-Tenant-Id may name any tenant."),
});

const roleNames = (role: Role): z.ZodDefault<z.ZodArray<typeof text>> => z.array(text).default([role]);

const jwtSchema = z
  .strictObject({
    jwks_url: httpUrl.optional(),
    secret: text
      .refine((secret) => Buffer.byteLength(secret) >= 32, 'A secret under 32 bytes can be guessed from any token')
      .optional(),
    issuer: text,
    audience: text,
    claims: z
      .strictObject({ user: text.default('sub'), tenant: text.optional(), roles: text.default('roles') })
      .prefault({}),
    tenant: tenant.optional(),
    roles: z
      .strictObject({
        invoke: roleNames('invoke'),
        approve: roleNames('approve'),
        admin: roleNames('admin'),
        metrics: roleNames('metrics'),
      })
      .prefault({}),
    agents,
    self_approval: flag.default(false),
  })
  .superRefine((jwt, context) => {
    if ((jwt.jwks_url === undefined) === (jwt.secret === undefined))
      context.addIssue('Give one of jwks_url and secret');
    if (jwt.tenant !== undefined && jwt.claims.tenant !== undefined) {
      context.addIssue('Give tenant (the same for every token) or claims.tenant, not both');
    }
  });

export const authSchema = z
  .strictObject({ keys: z.array(keySchema).default([]), jwt: jwtSchema.optional() })
  .prefault({});

/** The word lifts, for one tenant, a limit that holds for the others. */
function orUnlimited<Schema extends z.ZodType>(
  schema: Schema,
  hint: string,
): z.ZodOptional<z.ZodUnion<readonly [Schema, z.ZodType<'unlimited', 'unlimited'>]>> {
  return z.union([schema, choice('unlimited')], { error: `Write ${hint}, or unlimited` }).optional();
}

const rate = z
  .strictObject({ requests: count, per: duration })
  .transform(({ requests, per }) => ({ limit: requests, windowMs: per }));

const allowanceSchema = z.strictObject({
  rate: orUnlimited(rate, 'a rate such as { requests: 60, per: 1m }'),
  daily_tokens: orUnlimited(count, 'a whole number above 0'),
  daily_cost: orUnlimited(numeric(z.number().positive()), 'a number above 0'),
});

const allowances = { per_tenant: allowanceSchema.optional(), per_user: allowanceSchema.optional() };

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

export const limitsSchema = z
  .strictObject({
    ...allowances,
    tenants: z.record(z.string(), z.strictObject(allowances)).default({}),
    time_zone: text.refine(isTimeZone, 'Write an IANA name such as Asia/Shanghai').default('UTC'),
  })
  .prefault({});

export const auditSchema = z.strictObject({ ttl: duration.prefault('30d') }).prefault({});

const fieldNames = z.array(text.regex(/[\p{L}\d]/u, 'Write the name of a field, such as salary')).default([]);

export const maskingSchema = z
  .strictObject({ fields: fieldNames, except: fieldNames, tool_results: flag.default(false) })
  .prefault({});

export type Allowance = z.output<typeof allowanceSchema>;
export type LimitSettings = z.output<typeof limitsSchema>;
export type JwtSettings = z.output<typeof jwtSchema>;
