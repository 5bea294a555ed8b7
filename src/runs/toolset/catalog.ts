import type { RunnableAgent } from '../../core/agent.js';
import type { Tool, ToolSpec } from '../../core/tool.js';
import { askUser } from './ask-user.js';

export interface Catalog {
  readonly source: readonly Tool[];
  readonly specs: readonly ToolSpec[];
  readonly byName: ReadonlyMap<string, Tool>;
}

const catalogs = new WeakMap<RunnableAgent, Catalog>();

/** An agent's tools with the built-in ones, made anew only when its tools change. */
export function catalogOf(agent: RunnableAgent): Catalog {
  const source = agent.tools;
  const known = catalogs.get(agent);
  if (known?.source === source) return known;
  const specs = agent.askUser || agent.onToolErrors === 'ask_user' ? [...source, askUser] : source;
  const catalog = { source, specs, byName: new Map(specs.map((tool) => [tool.name, tool])) };
  catalogs.set(agent, catalog);
  return catalog;
}
