import { existsSync } from 'node:fs';
import { BlockList, isIPv6 } from 'node:net';
import { dirname, resolve } from 'node:path';
import { ConfigurationError } from '../core/errors.js';
import { type ProcessSettings, readOpenAiModel, readProcessSettings } from './environment.js';
import type { GatewayFile, GatewayFileInput } from './file-schema.js';
import { readGatewayFile } from './gateway-file.js';
import { formatPath, type Locator, Problems } from './problems.js';
import { readTextFile } from './text-file.js';
import { entriesOf, type Environment, expandVariables, variable } from './variables.js';
import { parseYaml, type Source } from './yaml-source.js';

export { loadDotEnv } from './dot-env.js';
export type { GatewayFile, GatewayFileInput, WebhookSettings } from './file-schema.js';

export const serverRoles = ['gateway', 'knowledge'] as const;
export type ServerRole = (typeof serverRoles)[number];

export interface Settings extends ProcessSettings {
  readonly role: ServerRole;
  /** What the configuration's paths are relative to. */
  readonly directory: string;
  /** Where it names no model, it holds the one of the `OPENAI_*` variables, as `default`. */
  readonly file: GatewayFile;
  /** False when neither a file nor an object was given. */
  readonly hasFile: boolean;
  /** For mistakes that show only beside the code's own agents and models. */
  readonly locate: Locator;
  /** The configuration as it was written, with its `${NAME}`s, and what reads those. */
  readonly written: { readonly data: unknown; readonly expand: (text: string) => unknown };
}

export interface SettingsSource {
  readonly env?: Environment;
  /** The path of a gateway.yaml, or an object of its shape. */
  readonly config?: string | GatewayFileInput;
  /** False when models may come from code. */
  readonly requireModel?: boolean;
  /** `knowledge` runs the retrieval service alone. */
  readonly role?: ServerRole;
}

const defaultPath = 'gateway.yaml';

const noModelHint =
  'Set OPENAI_MODEL together with OPENAI_API_KEY (for OpenAI) or OPENAI_BASE_URL (for any compatible server), ' +
  'in the environment or in .env, or list one under "models" in gateway.yaml';

function findDefaultFile(problems: Problems): string | undefined {
  if (existsSync(defaultPath)) return defaultPath;
  if (existsSync('gateway.yml'))
    problems.add('gateway.yml', `Rename it to ${defaultPath}, or name it in GATEWAY_CONFIG`);
  return undefined;
}

function openSource(config: string | GatewayFileInput, problems: Problems): Source | undefined {
  if (typeof config !== 'string') return { data: config, locate: (path) => formatPath(['config', ...path]) };
  const text = problems.attempt('GATEWAY_CONFIG', () => readTextFile(config));
  return text === undefined ? undefined : parseYaml(text, config, problems);
}

/** The service can be given the gateways' own file, without the secrets that their tools need. */
function knowledgePart({ data, locate }: Source): Source {
  const unused = ['agents', 'tools', 'retrievers', 'webhooks', 'rabbitmq', 'nacos'];
  const sections = entriesOf(data).filter(([name]) => !unused.includes(name));
  return { data: entriesOf(data).length > 0 ? Object.fromEntries(sections) : data, locate };
}

/** Reads and checks the environment and gateway.yaml. Throws one `ConfigurationError` that lists every mistake. */
export function loadSettings(from: SettingsSource = {}): Settings {
  const { env = process.env, config, role = 'gateway', requireModel = role === 'gateway' } = from;
  const problems = new Problems();
  const processSettings = readProcessSettings(role === 'gateway' ? env : { ...env, KNOWLEDGE_URL: '' }, problems);
  const given = config ?? variable(env, 'GATEWAY_CONFIG')?.trim() ?? findDefaultFile(problems);
  const source = openSource(given ?? {}, problems);
  const file = source && readGatewayFile(role === 'gateway' ? source : knowledgePart(source), env, problems);

  if (file && !Object.keys(file.models).length) {
    const model = readOpenAiModel(env, problems);
    if (model) file.models = { default: model };
    else if (requireModel) problems.add('No model is configured', noModelHint);
  }
  if (!processSettings || !file || problems.count) throw problems.toError();

  const directory = resolve(typeof given === 'string' ? dirname(given) : '.');
  const written = { data: source.data, expand: (text: string) => expandVariables(text, env, () => undefined) };
  return { ...processSettings, role, directory, file, hasFile: given !== undefined, locate: source.locate, written };
}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

export function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || loopback.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

export function hasCredentials({ apiKey, file: { auth } }: Settings): boolean {
  return apiKey !== undefined || auth.keys.length > 0 || auth.jwt !== undefined;
}

/** For the standalone server. An application that embeds the gateway decides for itself where it listens. */
export function assertServable(settings: Settings): void {
  const { host } = settings;
  if (hasCredentials(settings) || isLoopback(host)) return;
  throw new ConfigurationError(
    `HOST=${host} lets other machines reach the gateway, and no credentials are configured. ` +
      'Set GATEWAY_API_KEY (make one with: openssl rand -hex 32), "auth" in gateway.yaml, or HOST=127.0.0.1',
  );
}
