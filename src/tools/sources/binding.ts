import { ConfigurationError } from '../../core/errors.js';
import { isObject, parseJson } from '../../core/json.js';
import type { Arguments, Caller } from '../../core/tool.js';
import { invalidArguments } from '../arguments.js';
import { type CallerValue, stem } from '../caller-values.js';
import type { Bind } from '../policy.js';
import type { Field } from './provider.js';
import { reachable } from './schema-graph.js';
import type { Schema } from './schema-reader.js';

export interface Binding {
  /** The fields that are left to the model. */
  readonly fields: readonly Field[];
  readonly bound: readonly Bind[];
  readonly bindNested?: (args: Arguments, caller: Caller) => void;
  /** The binds that found a field. */
  readonly matched: ReadonlySet<Bind>;
}

const located = /^(path|query|header|body)\.(.+)$/;

/** Spring binds `filter.customerId` in a query to a nested field, so that is a spelling of `customerId` too. */
function matches([key]: Bind, name: string, location?: string): boolean {
  const [, place, bare = key] = located.exec(key) ?? [];
  if (place && place !== location) return false;
  if (bare.includes('.')) return bare === name;
  return (place ? [name] : name.split(/[.[\]]/)).some((part) => stem(part) === stem(bare));
}

/** A caller's id is text, and a strict service takes no text where it declares an integer. */
function typed(read: CallerValue, { type }: Schema): CallerValue {
  const types = [type].flat();
  if (types.includes('array')) return (caller) => [read(caller)].flat();
  if (types.includes('string') || !types.some((one) => one === 'integer' || one === 'number')) return read;
  return (caller) => {
    const value = read(caller);
    return typeof value === 'string' && /^(0|-?[1-9]\d*)$/.test(value) ? parseJson(value) : value;
  };
}

/** Takes bound fields out of nested schemas, and notes where they were. */
function hideNested(fields: readonly Field[], binds: readonly Bind[]): Map<Schema, (readonly [Bind, Bind])[]> {
  const all = reachable(fields.map(({ schema }) => schema));
  const ambiguous = reachable([...all].flatMap(({ anyOf = [] }) => anyOf));
  const hidden = new Map<Schema, (readonly [Bind, Bind])[]>();
  for (const schema of all) {
    for (const [name, part] of Object.entries(schema.properties ?? {})) {
      const bind = binds.find((one) => matches(one, name));
      if (!bind) continue;
      if (ambiguous.has(schema)) throw new ConfigurationError(`"${name}" lies in a oneOf or anyOf and cannot be bound`);
      hidden.set(schema, [...(hidden.get(schema) ?? []), [bind, [name, typed(bind[1], part)]]]);
      Reflect.deleteProperty(schema.properties ?? {}, name);
      schema.required &&= schema.required.filter((one) => one !== name);
    }
  }
  return hidden;
}

/** Applies binds to every field of their name, at any depth. Of two that fit a field, the first wins. */
export function bindFields(all: readonly Field[], binds: readonly Bind[]): Binding {
  const direct = all.flatMap((field) => {
    const bind = binds.find((one) => matches(one, field.name, field.location));
    return bind ? [{ field, bind }] : [];
  });
  const fields = all.filter((field) => !direct.some((one) => one.field === field));
  const bound = direct.map(({ field, bind }): Bind => [field.argument, typed(bind[1], field.schema)]);
  const hidden = hideNested(fields, binds);
  const onlyNested = new Set([...hidden.values()].flat().map(([bind]) => bind));
  const matched = new Set([...onlyNested, ...direct.map(({ bind }) => bind)]);
  for (const { bind } of direct) onlyNested.delete(bind);

  const root: Schema = { properties: Object.fromEntries(fields.map(({ argument, schema }) => [argument, schema])) };
  const bindNested = (args: Arguments, caller: Caller): void => {
    const missing = new Set(onlyNested);
    const fill = (value: unknown, schema: Schema = {}): void => {
      if (Array.isArray(value)) for (const item of value) fill(item, schema.items);
      if (!isObject(value)) return;
      const { properties = {}, additionalProperties: others } = schema;
      for (const [name, item] of Object.entries(value)) {
        // A map or an open object lets any key through validation.
        if (binds.some((bind) => matches(bind, name))) throw invalidArguments([`${name} is not yours to set`]);
        fill(item, Object.hasOwn(properties, name) ? properties[name] : isObject(others) ? others : undefined);
      }
      for (const [bind, [name, read]] of hidden.get(schema) ?? []) {
        value[name] = read(caller);
        missing.delete(bind);
      }
    };
    fill(args, root);
    // Sent without it, the call would not be limited to this caller.
    if (missing.size)
      throw invalidArguments(['give every argument that is an object or a list, even if it is optional']);
  };
  return { fields, bound, matched, bindNested: binds.length ? bindNested : undefined };
}
