import { isObject } from '../core/json.js';
import { check } from './check.js';
import { fileSchema, type GatewayFile } from './file-schema.js';
import type { Problems } from './problems.js';
import { entriesOf, type Environment, expandVariables } from './variables.js';
import type { Source } from './yaml-source.js';

/** The first model and the first agent are defaults, but a plain object lists a key such as `2024` first. */
function inSourceOrder<Entry>(record: Record<string, Entry>, mapping: unknown): Record<string, Entry> {
  const order = entriesOf(mapping).map(([key]) => key);
  const ownKeys = (): string[] => Object.keys(record).sort((a, b) => order.indexOf(a) - order.indexOf(b));
  return new Proxy(record, { ownKeys });
}

/** A section whose entries are all commented out reads as `null`. */
function withoutEmptySections(data: unknown): unknown {
  if (!isObject(data)) return data ?? {};
  return Object.fromEntries(
    Object.entries(data).filter(([key, value]) => value !== null || !(key in fileSchema.shape)),
  );
}

export function readGatewayFile(
  { data, locate }: Source,
  env: Environment,
  problems: Problems,
): GatewayFile | undefined {
  const unexpanded = new Set<string>();
  const expanded = expandVariables(data, env, (path, message) => {
    unexpanded.add(String(path));
    problems.add(locate(path), message);
  });
  const file = check(fileSchema, withoutEmptySections(expanded), (path, message) => {
    if (!unexpanded.has(String(path))) problems.add(locate(path), message);
  });
  if (!file) return undefined;
  const sections = new Map(entriesOf(data));
  return {
    ...file,
    models: inSourceOrder(file.models, sections.get('models')),
    agents: inSourceOrder(file.agents, sections.get('agents')),
  };
}
