import type { NodeSettings } from '../config/workflow-schema.js';
import { fieldsIn } from '../tools/nested-fields.js';
import { skipped } from '../workflows/node.js';
import type { Draft } from './drafts.js';

/** The fields of a node's `structured`, if its agent's definition tells them all. */
function structuredFields({ agent, for_each: list }: NodeSettings, drafts: readonly Draft[]): string[] | undefined {
  if (list) return ['items'];
  const options = drafts.find(({ name }) => name === agent)?.options;
  if (!options) return undefined;
  const { output_schema: schema, pipeline, graph, debate, reply } = options;
  if (!schema) return (pipeline ?? graph ?? debate ?? reply) ? undefined : [];
  return fieldsIn(schema);
}

/** What expressions can read of these nodes. A typo would otherwise show only in a run, or in `stop_when` never. */
export function outputFields(
  nodes: readonly (readonly [name: string, node: NodeSettings])[],
  drafts: readonly Draft[],
): Record<string, string[] | undefined> {
  const each = nodes.map(([name, node]) => [`steps.${name}`, structuredFields(node, drafts)] as const);
  const ofAny = each.every(([, fields]) => fields) ? each.flatMap(([, fields = []]) => fields) : undefined;
  return Object.fromEntries(
    [...each, ['output', ofAny] as const].flatMap(([owner, fields]) => [
      [owner, Object.keys(skipped)],
      [`${owner}.structured`, fields && [...new Set(fields)]],
    ]),
  );
}
