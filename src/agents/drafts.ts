import { type AgentOptions, agentOptionsSchema, type AgentSettings } from '../config/agent-schema.js';
import { check } from '../config/check.js';
import { name as nameSchema } from '../config/fields.js';
import { formatPath, type Locator, type Problems } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import type { Tool } from '../core/tool.js';
import type { AgentDefinition, DiscoveredAgent } from './definition.js';

/** An agent from YAML or from a class, checked, with its model and tools still to be looked up. */
export interface Draft {
  readonly name: string;
  readonly options: AgentOptions;
  readonly tools: readonly (Tool | string)[];
  readonly locate: Locator;
}

export function draftFromFile(name: string, entry: AgentSettings, settings: Settings): Draft {
  const locate: Locator = (path) => settings.locate(['agents', name, ...path]);
  return withNodeTools({ name, options: entry, tools: entry.tools, locate });
}

/** A graph need not list the tools that its nodes name. */
function withNodeTools(draft: Draft): Draft {
  const named = Object.entries(draft.options.graph ?? {}).flatMap(([node, { tool }]) => (tool ? [{ node, tool }] : []));
  const locate: Locator = (path) => {
    const node = path[0] === 'tools' && named[Number(path[1]) - draft.tools.length]?.node;
    return draft.locate(node ? ['graph', node, 'tool'] : path);
  };
  return { ...draft, tools: [...draft.tools, ...named.map(({ tool }) => tool)], locate };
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
  const given = Object.keys(agentOptionsSchema.shape).map((key): [string, unknown] => [
    key,
    definition[camelCase(key) as keyof AgentDefinition],
  ]);
  const options = check(
    agentOptionsSchema,
    { ...Object.fromEntries(given), reply: definition.reply?.bind(definition) },
    (path, message) => problems.add(locate(path), message),
  );
  const tools = definition.tools ?? [];
  if (Array.isArray(tools)) return options && withNodeTools({ name, options, tools, locate });
  problems.add(locate(['tools']), 'Give an array of tools and names');
  return undefined;
}
