import type { Agents, RunnableAgent } from '../../core/agent.js';
import type { Caller, Tool, ToolSpec } from '../../core/tool.js';
import { askUser } from './ask-user.js';
import { delegateSpec } from './delegate.js';

export interface Catalog {
  readonly source: readonly Tool[];
  readonly specs: readonly ToolSpec[];
  readonly byName: ReadonlyMap<string, Tool>;
  readonly delegates: ReadonlyMap<string, RunnableAgent>;
}

const catalogs = new WeakMap<RunnableAgent, { readonly ofUser: Catalog; readonly anonymous: Catalog }>();

/** An agent's tools with the built-in ones and the agents that it may call, made anew only when its tools change. */
export function catalogOf(agent: RunnableAgent, agents: Agents, { userId }: Pick<Caller, 'userId'>): Catalog {
  const source = agent.tools;
  let known = catalogs.get(agent);
  if (known?.ofUser.source !== source) {
    const all = agent.askUser || agent.onToolErrors === 'ask_user' ? [...source, askUser] : source;
    const called = agent.delegates.flatMap((name) => agents.find(name) ?? []);
    const of = (tools: readonly Tool[]): Catalog => ({
      source,
      specs: [...tools, ...called.map(delegateSpec)],
      byName: new Map(tools.map((tool) => [tool.name, tool])),
      delegates: new Map(called.map((delegate) => [delegate.name, delegate])),
    });
    const ofUser = of(all);
    known = { ofUser, anonymous: all.some(isPersonal) ? of(all.filter((tool) => !isPersonal(tool))) : ofUser };
    catalogs.set(agent, known);
  }
  return userId === undefined ? known.anonymous : known.ofUser;
}

function isPersonal({ personal }: Tool): boolean {
  return personal === true;
}
