import type { Problems } from '../config/problems.js';
import type { Tier } from '../core/agent.js';
import type { Model } from '../core/model.js';
import type { Draft } from './drafts.js';
import { Expressions } from './expressions.js';

/** `modelAt` reports a name that no model has. */
export async function tiersOf(
  { options, locate }: Draft,
  problems: Problems,
  modelAt: (name: string, path: readonly (string | number)[]) => Model | undefined,
): Promise<Tier[]> {
  const tiers: Tier[] = [];
  // Without a schema of its own, the agent answers in whichever one a caller sends.
  const schema = { properties: { content: {}, structured: options.output_schema ?? {}, metadata: {} } };
  for (const [index, { to, when }] of options.escalate.entries()) {
    const model = modelAt(to, ['escalate', index, 'to']);
    const holds = await new Expressions('.', locate, problems).compile(when, ['escalate', index, 'when'], ['output'], {
      schema,
      type: 'boolean',
    });
    const escalates: Tier['when'] = (output) => {
      try {
        return holds?.({ output }) === true;
      } catch {
        // An answer that the condition cannot judge is not one to settle for.
        return true;
      }
    };
    if (model) tiers.push({ model, when: escalates });
  }
  return tiers;
}
