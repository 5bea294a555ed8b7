import { z } from 'zod';
import { httpUrl, text } from './fields.js';
import { flag, numeric, timeout } from './values.js';

const defaultPort = '8848';
const maxMetadataLength = 1024;
/** Nacos calls an instance unhealthy after 15 s of silence. */
const maxHeartbeatMs = 10_000;

const identifier = (max: number): z.ZodString =>
  text.regex(new RegExp(`^[\\w.:-]{1,${max}}$`), `Write at most ${max} letters, digits, "_", ".", ":" or "-"`);

/** Also as Spring's `server-addr` has it: `host:8848`, or `host` alone. */
const server = text
  .transform((address) =>
    address.includes('://') ? address : `http://${address}`.replace(/^http:\/\/[\w.-]+$/, `$&:${defaultPort}`),
  )
  .pipe(httpUrl.refine((url) => !/[?#]/.test(url), 'Leave out the query'))
  .transform((address) => {
    const { origin, pathname } = new URL(address);
    return origin + (pathname.replace(/\/+$/, '') || '/nacos');
  });

const isUnspecified = (address: string): boolean => /^[0.:]+$/.test(address);

const registration = z.strictObject({
  service: identifier(512).default('agent-gateway'),
  ip: z
    .union([z.ipv4(), z.ipv6(), z.hostname()], { error: 'Write an IP address or a host name, without a port' })
    .refine((address) => !isUnspecified(address), 'Nobody can call this address. Write the one that callers use')
    .optional(),
  port: numeric(z.number().int().min(1).max(65_535)).optional(),
  cluster: text.regex(/^[a-zA-Z\d-]{1,64}$/, 'Write at most 64 letters, digits or "-"').default('DEFAULT'),
  weight: numeric(z.number().min(0).max(10_000)).default(1),
  metadata: z
    .record(z.string(), z.string())
    .refine(
      (entries) => Object.entries(entries).flat().join('').length <= maxMetadataLength,
      `Nacos takes at most ${maxMetadataLength} characters of metadata`,
    )
    .default({}),
  heartbeat: timeout.pipe(z.number().max(maxHeartbeatMs, 'Nacos needs a heartbeat at least every 10s')).prefault('5s'),
});

/** `${NACOS_USERNAME:-}` gives empty text, which means that there is none. */
const orNone = (schema: z.ZodString): z.ZodType<string | undefined, string | undefined> =>
  z.preprocess((value?: string) => (value === '' ? undefined : value), schema.optional());

export const nacosSchema = z
  .strictObject({
    servers: z.preprocess(
      (value: string | string[]) => (typeof value === 'string' ? value.split(/[\s,]+/).filter(Boolean) : value),
      z.array(server).min(1, 'List at least one address, such as nacos:8848'),
    ),
    username: orNone(text).optional(),
    password: orNone(z.string()).optional(),
    namespace: orNone(identifier(64)).optional(),
    group: identifier(128).default('DEFAULT_GROUP'),
    refresh: timeout.prefault('5s'),
    register: z
      .preprocess((value: boolean | string | z.input<typeof registration>) => {
        const wanted = flag.safeParse(value).data;
        return wanted === undefined ? value : wanted ? {} : undefined;
      }, registration.optional())
      .prefault(true),
  })
  .refine(({ username, password }) => !username === !password, 'Give both "username" and "password", or neither');

export type NacosSettings = z.output<typeof nacosSchema>;
export type RegistrationSettings = z.output<typeof registration>;
