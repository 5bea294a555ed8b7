import { isDeepStrictEqual } from 'node:util';
import { ConfigurationError } from '../core/errors.js';
import { hasCredentials, loadDotEnv, loadSettings, type Settings } from './settings.js';
import type { Environment } from './variables.js';

/** Any other section is read once, at start-up. */
const reloadedSections = [
  'models',
  'tools',
  'agents',
  'knowledge',
  'retrievers',
  'media',
  'auth',
  'limits',
  'masking',
  'webhooks',
];

const fixedVariables = {
  host: 'HOST',
  port: 'PORT',
  keepAliveMs: 'KEEP_ALIVE_TIMEOUT',
  shutdownTimeoutMs: 'SHUTDOWN_TIMEOUT',
  logLevel: 'LOG_LEVEL',
  store: 'STORE, DATA_DIR or REDIS_*',
  knowledge: 'KNOWLEDGE_*',
  telemetry: 'OTEL_* or LANGFUSE_*',
} satisfies Partial<Record<keyof Settings, string>>;

/** Reads `.env` and the settings, and at each later call reads both anew. */
export function settingsReader(role?: Settings['role']): () => Settings {
  const inherited: Environment = { ...process.env };
  let earlier: Settings | undefined;
  return () => {
    const env = earlier ? { ...inherited } : process.env;
    loadDotEnv('.env', env);
    const settings = loadSettings({ env, role });
    if (earlier?.hasFile && !settings.hasFile) throw new ConfigurationError('gateway.yaml is gone. Put it back');
    return (earlier = settings);
  };
}

function differences(name: string, one: object | boolean = {}, other: object | boolean = {}): string[] {
  const values = new Map(Object.entries(other));
  const keys = Object.entries(one).filter(([key, value]) => !isDeepStrictEqual(value, values.get(key)));
  return keys.length ? keys.map(([key]) => `${name}.${key}`) : isDeepStrictEqual(one, other) ? [] : [name];
}

/** The settings that differ from those of start-up and cannot change while the gateway runs. */
export function needingRestart(started: Settings, next: Settings): string[] {
  const variables = Object.entries(fixedVariables) as [keyof Settings, string][];
  const sections = Object.keys({ ...started.file, ...next.file }) as (keyof Settings['file'])[];
  return [
    ...variables.filter(([key]) => !isDeepStrictEqual(started[key], next[key])).map(([, name]) => name),
    ...sections
      .filter((name) => !reloadedSections.includes(name))
      .flatMap((name) => differences(name, started.file[name], next.file[name])),
  ];
}

/** A file that was cut short must not open the gateway to every program on the machine. */
export function assertStillGuarded(current: Settings, next: Settings): void {
  if (!hasCredentials(current) || hasCredentials(next)) return;
  const fix = 'Put "auth" or GATEWAY_API_KEY back, or restart the gateway to run it without';
  throw new ConfigurationError(`${next.locate(['auth'])}: This would leave no credentials. ${fix}`);
}
