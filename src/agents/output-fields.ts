import type { NodeSettings } from '../config/workflow-schema.js';
import { isObject } from '../core/json.js';
import { skipped } from '../workflows/node.js';
import type { Draft } from './drafts.js';

/** With these, a schema may name its fields elsewhere than under `properties`. */
const elsewhere = ['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'dependentSchemas', 'patternProperties'];

/** The fields of a node's `structured`, if its agent's definition tells them all. */
function structuredFields({ agent, for_each: list }: NodeSettings, drafts: readonly Draft[]): string[] | undefined {
  if (list) return ['items'];
  const options = drafts.find(({ name }) => name === agent)?.options;
  if (!options) return undefined;
  const { output_schema: schema, pipeline, graph, debate, reply } = options;
  if (!schema) return (pipeline ?? graph ?? debate ?? reply) ? undefined : [];
  if (!isObject(schema.properties) || schema.additionalProperties || elsewhere.some((key) => key in schema))
    return undefined;
  const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
  return [...Object.keys(schema.properties), ...required];
}

/** What `stop_when` can read of the nodes after which it is tried. It is false when it errs, which would hide a typo. */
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
