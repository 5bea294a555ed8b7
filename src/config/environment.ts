import { resolve } from 'node:path';
import { z } from 'zod';
import type { StoreSettings } from '../store/settings.js';
import { check } from './check.js';
import { choice, httpUrl } from './fields.js';
import type { KnowledgeLocation } from './knowledge-schema.js';
import { modelSchema, type ModelSettings } from './model-schema.js';
import { formatPath, type Problems } from './problems.js';
import { readTelemetry, type TelemetrySettings } from './telemetry.js';
import { numeric, timeout } from './values.js';
import { type Environment, variable } from './variables.js';

export type LogLevel = 'trace' | 'debug' | 'info' | 'warn' | 'error' | 'fatal' | 'silent';

export interface ProcessSettings {
  readonly host: string;
  readonly port: number;
  readonly keepAliveMs: number;
  readonly shutdownTimeoutMs: number;
  readonly logLevel: LogLevel;
  readonly apiKey?: string;
  /** Further host names, in lower case and without a port, that a keyless gateway on loopback answers to. */
  readonly allowedHosts: readonly string[];
  readonly store: StoreSettings;
  readonly knowledge: KnowledgeLocation;
  readonly telemetry: TelemetrySettings;
}

const portHint = 'Write a port number from 0 to 65535';

const hostNames = z.string().transform((list, context) => {
  const entries = list.split(/[\s,]+/).filter(Boolean);
  if (entries.every((entry) => !/[/*@]/.test(entry) && URL.canParse(`http://${entry}`))) {
    return entries.map((entry) => new URL(`http://${entry}`).hostname);
  }
  context.addIssue('Write host names with commas between them, without a scheme or a wildcard');
  return [];
});

const key = z
  .string()
  .regex(/^[\x21-\x7e]+$/, 'A key goes into a header, so it can hold only printable ASCII without spaces');

const variablesSchema = z.object({
  HOST: z.string().default('127.0.0.1'),
  PORT: numeric(z.number({ error: portHint }).int(portHint).min(0, portHint).max(65_535, portHint)).default(8080),
  KEEP_ALIVE_TIMEOUT: timeout.prefault('65s'),
  SHUTDOWN_TIMEOUT: timeout.prefault('25s'),
  LOG_LEVEL: choice('trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent').default('info'),
  GATEWAY_API_KEY: key.optional(),
  ALLOWED_HOSTS: hostNames.default([]),
  STORE: choice('embedded', 'redis').optional(),
  DATA_DIR: z.string().default('data'),
  REDIS_URL: z.string().optional(),
  REDIS_PREFIX: z
    .string()
    .regex(/^[\w.:-]+$/, 'A prefix can hold letters, digits, "_", ".", ":" and "-"')
    .default('agw'),
  REDIS_CA_FILE: z.string().optional(),
  REDIS_WAIT_REPLICAS: numeric(z.number().int().min(0)).optional(),
  KNOWLEDGE_DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//i, 'Write an address such as postgres://user:password@host:5432/database')
    .optional(),
  KNOWLEDGE_URL: httpUrl.optional(),
  KNOWLEDGE_API_KEY: key.optional(),
  KNOWLEDGE_REPLACES_INDEX: z.string().optional(),
});

function knowledgeOf(values: z.output<typeof variablesSchema>, problems: Problems): KnowledgeLocation {
  const { KNOWLEDGE_URL: service, KNOWLEDGE_DATABASE_URL: database } = values;
  if (service && database) problems.add('KNOWLEDGE_URL', 'This contradicts KNOWLEDGE_DATABASE_URL. Unset one of them');
  if (service) return { kind: 'remote', url: service.replace(/\/+$/, ''), apiKey: values.KNOWLEDGE_API_KEY };
  if (database) return { kind: 'postgres', url: database };
  return {
    kind: 'embedded',
    file: resolve(values.DATA_DIR, 'knowledge.db'),
    replaces: values.KNOWLEDGE_REPLACES_INDEX,
  };
}

function storeOf(values: z.output<typeof variablesSchema>): StoreSettings {
  if (!values.REDIS_URL) return { kind: 'embedded', directory: resolve(values.DATA_DIR) };
  return {
    kind: 'redis',
    url: values.REDIS_URL,
    prefix: values.REDIS_PREFIX,
    tlsCaFile: values.REDIS_CA_FILE && resolve(values.REDIS_CA_FILE),
    waitReplicas: values.REDIS_WAIT_REPLICAS,
  };
}

function read(env: Environment, name: string): string | undefined {
  return variable(env, name)?.trim();
}

function checkStoreChoice(env: Environment, problems: Problems): void {
  const store = read(env, 'STORE')?.toLowerCase();
  if (read(env, 'REDIS_URL')) {
    if (store === 'embedded') problems.add('STORE', 'STORE=embedded contradicts REDIS_URL. Unset one of them');
  } else if (store === 'redis') {
    problems.add('REDIS_URL', 'STORE=redis needs an address, such as redis://localhost:6379');
  } else if (!store && read(env, 'KUBERNETES_SERVICE_HOST')) {
    const risk = 'Under Kubernetes, each replica would keep sessions of its own';
    problems.add('REDIS_URL', `${risk}. Set REDIS_URL, or STORE=embedded for one replica with a volume`);
  }
}

export function readProcessSettings(env: Environment, problems: Problems): ProcessSettings | undefined {
  const given = Object.fromEntries(Object.keys(variablesSchema.shape).map((name) => [name, read(env, name)]));
  const values = check(variablesSchema, given, (path, message) => problems.add(formatPath(path), message));
  checkStoreChoice(env, problems);
  const telemetry = readTelemetry(env, problems);
  if (!values) return undefined;
  return {
    host: values.HOST.replace(/^\[(.*)\]$/, '$1'),
    port: values.PORT,
    keepAliveMs: values.KEEP_ALIVE_TIMEOUT,
    shutdownTimeoutMs: values.SHUTDOWN_TIMEOUT,
    logLevel: values.LOG_LEVEL,
    apiKey: values.GATEWAY_API_KEY,
    allowedHosts: values.ALLOWED_HOSTS,
    store: storeOf(values),
    knowledge: knowledgeOf(values, problems),
    telemetry,
  };
}

/** The model that the `OPENAI_*` variables describe. With neither an address nor a key, prompts go nowhere. */
export function readOpenAiModel(env: Environment, problems: Problems): ModelSettings | undefined {
  const model = read(env, 'OPENAI_MODEL');
  const key = read(env, 'OPENAI_API_KEY');
  const address = read(env, 'OPENAI_BASE_URL') ?? (key && 'https://api.openai.com/v1');
  if (!model || !address) return undefined;
  return check(modelSchema, { base_url: address, api_key: key, model }, (path, message) =>
    problems.add(`OPENAI_${formatPath(path).toUpperCase()}`, message),
  );
}
