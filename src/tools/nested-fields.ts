import { suggest } from '../config/problems.js';
import { isObject } from '../core/json.js';

/** A variable, and the fields that an expression reads from it in turn. `null` is an item, or a computed key. */
export type Read = readonly (string | null)[];

/** With these, an object may have fields that `properties` does not list. */
const opening = [
  ...['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'dependentSchemas'],
  ...['patternProperties', 'additionalProperties', 'unevaluatedProperties'],
];

/** All the fields that an object of this schema has, if it tells. */
export function fieldsIn(schema: unknown): string[] | undefined {
  if (!isObject(schema) || !isObject(schema.properties) || opening.some((keyword) => schema[keyword])) return undefined;
  const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
  return [...new Set([...Object.keys(schema.properties), ...required])];
}

function referredTo(schema: unknown, root: unknown): unknown {
  if (!isObject(schema) || typeof schema.$ref !== 'string' || schema.properties) return schema;
  const [start, ...keys] = schema.$ref.split('/');
  return start === '#' ? keys.reduce((part, key) => (isObject(part) ? part[key] : undefined), root) : schema;
}

/** Where a path leaves the schema, and the fields that there are at that place. */
function departure(path: Read, root: unknown): { depth: number; known: string[] } | undefined {
  let schema = root;
  for (const [depth, field] of [...path.entries()].slice(1)) {
    if (!isObject(schema)) return undefined;
    const known = fieldsIn(schema);
    if (field !== null && known && !known.includes(field)) return { depth, known };
    const { properties, items, prefixItems } = schema;
    if (field === null) schema = prefixItems ? undefined : items;
    else schema = isObject(properties) ? properties[field] : undefined;
    schema = referredTo(schema, root);
  }
  return undefined;
}

/** A message for each path that fits none of the schemas. Fields less deep than `from` are left to the caller. */
export function nestedMisspellings(paths: readonly Read[], schemas: readonly unknown[], from = 1): string[] {
  const messages = paths.flatMap((path) => {
    const depth = path.length - 1;
    const departures = schemas.map((schema) => departure(path, schema));
    if (depth < from || departures.includes(undefined)) return [];
    const here = departures.filter((one) => one?.depth === depth);
    const known = [...new Set(here.flatMap((one) => one?.known ?? []))];
    const name = path.map((field) => (field === null ? '[]' : `.${field}`)).join('');
    return here.length ? [`There is no ${name.slice(1)}. ${suggest(path.at(-1) ?? '', known)}`] : [];
  });
  return [...new Set(messages)];
}
