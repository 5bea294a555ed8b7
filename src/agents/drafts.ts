import { resolve } from 'node:path';
import { type AgentOptions, agentOptionsSchema, type AgentSettings } from '../config/agent-schema.js';
import { check } from '../config/check.js';
import { name as nameSchema } from '../config/fields.js';
import { formatPath, type Locator, type Problems } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import { readTextFile } from '../config/text-file.js';
import { ConfigurationError } from '../core/errors.js';
import type { Tool } from '../core/tool.js';
import type { AgentDefinition, DiscoveredAgent } from './definition.js';

/** An agent from YAML or from a class, checked, with its model and tools still to be looked up. */
export interface Draft {
  readonly name: string;
  readonly options: AgentOptions;
  readonly tools: readonly (Tool | string)[];
  readonly locate: Locator;
}

function readInstructions(path: string): string {
  const instructions = readTextFile(path).trim();
  if (!instructions) throw new ConfigurationError(`${path} is empty. Write the agent's instructions in it`);
  return instructions;
}

export function draftFromFile(name: string, entry: AgentSettings, settings: Settings, problems: Problems): Draft {
  const locate: Locator = (path) => settings.locate(['agents', name, ...path]);
  const file = entry.instructions_file;
  const instructions = file
    ? problems.attempt(locate(['instructions_file']), () => readInstructions(resolve(settings.directory, file)))
    : entry.instructions;
  return { name, options: { ...entry, instructions: instructions ?? '' }, tools: entry.tools, locate };
}

function camelCase(key: string): string {
  return key.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());
}

export function draftFromClass(
  { name, definition, className }: DiscoveredAgent,
  problems: Problems,
): Draft | undefined {
  const locate: Locator = (path) => `${className}.${camelCase(formatPath(path))}`;
  check(nameSchema, name, (_path, message) => problems.add(`@Agent() of ${className}`, message));
  const given = Object.keys(agentOptionsSchema.shape).map((key) => [
    key,
    definition[camelCase(key) as keyof AgentDefinition],
  ]);
  const options = check(agentOptionsSchema, Object.fromEntries(given), (path, message) =>
    problems.add(locate(path), message),
  );
  const tools = definition.tools ?? [];
  if (Array.isArray(tools)) return options && { name, options, tools, locate };
  problems.add(locate(['tools']), 'Give an array of tools and names');
  return undefined;
}
