import { ConfigurationError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import type { Signature } from '../sources/provider.js';
import { SchemaReader } from '../sources/schema-reader.js';

export function inputsOf(inputSchema: unknown): Omit<Signature, 'backend'> {
  if (!isObject(inputSchema)) throw new ConfigurationError('It has no inputSchema');
  const root = new SchemaReader(inputSchema).read(inputSchema);
  // Upstreams refuse a choice at the top of a tool's schema, so it takes the fields of all branches.
  const shapes = root.anyOf ?? [root];
  if (shapes.some(({ type = 'object', anyOf }) => type !== 'object' || anyOf)) {
    throw new ConfigurationError('Its inputSchema is not that of an object');
  }
  const declared = shapes.flatMap(({ properties = {} }) => Object.entries(properties));
  const names = new Set(declared.map(([name]) => name));
  const fields = [...names].map((name) => {
    const anyOf = [...new Set(declared.filter(([one]) => one === name).map(([, part]) => part))];
    const required = shapes.every((shape) => shape.required?.includes(name));
    return { argument: name, name, required, schema: anyOf.length === 1 && anyOf[0] ? anyOf[0] : { anyOf } };
  });
  return { fields, open: shapes.some(({ additionalProperties }) => additionalProperties) };
}
