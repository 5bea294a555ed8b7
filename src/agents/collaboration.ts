import type { Path, Problems } from '../config/problems.js';
import type { GatewayFile } from '../config/settings.js';
import { ancestry } from '../workflows/order.js';
import type { Draft } from './drafts.js';

type Mention = readonly [agent: string, place: Path];

/** The agents that a draft's workflow asks, each with where it is named. */
export function askedBy({ options: { pipeline = [], graph = {}, debate } }: Draft): Mention[] {
  const named = (agent: string | undefined, ...place: Path): Mention[] => (agent ? [[agent, place]] : []);
  return [
    ...pipeline.flatMap((agent, index) => named(agent, 'pipeline', index)),
    ...(debate?.agents ?? []).flatMap((agent, index) => named(agent, 'debate', 'agents', index)),
    ...named(debate?.judge, 'debate', 'judge'),
    ...Object.entries(graph).flatMap(([name, { agent }]) => named(agent, 'graph', name, 'agent')),
  ];
}

/** A workflow that contains itself could never finish. An agent that calls itself as a tool can, so it is allowed. */
export function checkNesting(drafts: readonly Draft[], problems: Problems): void {
  const names = drafts.map(({ name }) => name);
  const asks = new Map(drafts.map((draft) => [draft.name, askedBy(draft).filter(([agent]) => names.includes(agent))]));
  const nodes = Object.fromEntries(
    Array.from(asks, ([name, asked]) => [name, { needs: asked.map(([agent]) => agent) }]),
  );
  ancestry(nodes, ([name, , index], message) => {
    const draft = drafts.find((one) => one.name === name);
    if (draft) problems.add(draft.locate(asks.get(draft.name)?.[Number(index)]?.[1] ?? []), message);
  });
}

/** `max_cost` bounds every model that an agent can reach: its own, those of the agents below it, and their fallbacks. */
export function checkPrices(
  drafts: readonly Draft[],
  configured: GatewayFile['models'],
  defaultModel: string | undefined,
  problems: Problems,
): void {
  for (const draft of drafts.filter(({ options }) => options.max_cost !== undefined)) {
    const [agents, models] = [new Set([draft]), new Set<string | undefined>()];
    for (const agent of agents) {
      const { model = defaultModel, escalate, debate } = agent.options;
      for (const name of [model, ...escalate.map(({ to }) => to), debate?.convergence.embedding]) models.add(name);
      const below = [...askedBy(agent).map(([name]) => name), ...agent.tools];
      for (const other of drafts) if (below.includes(other.name)) agents.add(other);
    }
    for (const name of models) {
      const settings = name === undefined ? undefined : configured[name];
      if (!settings) continue;
      for (const fallback of settings.fallback) models.add(fallback);
      if (!settings.price)
        problems.add(
          draft.locate(['max_cost']),
          `The model "${name ?? ''}" has no price, so this limit would not hold. Add one`,
        );
    }
  }
}
