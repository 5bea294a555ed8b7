import type { Agents, RunnableAgent } from '../../core/agent.js';
import type { Tool, ToolSpec } from '../../core/tool.js';
import { askUser } from './ask-user.js';
import { delegateSpec } from './delegate.js';

export interface Catalog {
  readonly source: readonly Tool[];
  readonly specs: readonly ToolSpec[];
  readonly byName: ReadonlyMap<string, Tool>;
  readonly delegates: ReadonlyMap<string, RunnableAgent>;
}

const catalogs = new WeakMap<RunnableAgent, Catalog>();

/** An agent's tools with the built-in ones and the agents that it may call, made anew only when its tools change. */
export function catalogOf(agent: RunnableAgent, agents: Agents): Catalog {
  const source = agent.tools;
  const known = catalogs.get(agent);
  if (known?.source === source) return known;
  const tools = agent.askUser || agent.onToolErrors === 'ask_user' ? [...source, askUser] : source;
  const delegates = agent.delegates.flatMap((name) => agents.find(name) ?? []);
  const catalog = {
    source,
    specs: [...tools, ...delegates.map(delegateSpec)],
    byName: new Map(tools.map((tool) => [tool.name, tool])),
    delegates: new Map(delegates.map((delegate) => [delegate.name, delegate])),
  };
  catalogs.set(agent, catalog);
  return catalog;
}
