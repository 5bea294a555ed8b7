import type { Schema } from './schema-reader.js';

export function partsOf({ properties = {}, additionalProperties, items, anyOf = [] }: Schema): Schema[] {
  const single = [additionalProperties, items].filter((part) => typeof part === 'object');
  return [...Object.values(properties), ...single, ...anyOf];
}

/** These schemas and all that they lead to. */
export function reachable(starts: readonly Schema[]): Set<Schema> {
  const found = new Set(starts);
  for (const schema of found) for (const part of partsOf(schema)) found.add(part);
  return found;
}

/** As plain JSON Schema. A part that is used twice is written once under `$defs`, which also ends circles. */
export function toJsonSchema(root: Schema): Record<string, unknown> {
  const used = new Set<Schema>();
  const shared = new Map<Schema, string>();
  for (const part of [...reachable([root])].flatMap(partsOf)) {
    if (used.has(part) && !shared.has(part) && partsOf(part).length) shared.set(part, `shared${shared.size + 1}`);
    used.add(part);
  }

  const refer = (part: Schema): Schema =>
    shared.has(part) ? { $ref: `#/$defs/${shared.get(part) ?? ''}` } : write(part);
  const write = (schema: Schema): Schema => {
    const { properties, additionalProperties, items, anyOf } = schema;
    return {
      ...schema,
      ...(properties && {
        properties: Object.fromEntries(Object.entries(properties).map(([name, part]) => [name, refer(part)])),
      }),
      ...(typeof additionalProperties === 'object' && { additionalProperties: refer(additionalProperties) }),
      ...(items && { items: refer(items) }),
      ...(anyOf && { anyOf: anyOf.map(refer) }),
    };
  };
  const $defs = Object.fromEntries([...shared].map(([schema, name]) => [name, write(schema)]));
  return { ...write(root), ...(shared.size > 0 && { $defs }) };
}
