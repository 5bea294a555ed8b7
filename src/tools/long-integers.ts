import { isDeepStrictEqual } from 'node:util';
import type { Ajv2020, FuncKeywordDefinition } from 'ajv/dist/2020.js';
import { canonicalJson, isObject, stringifyJson } from '../core/json.js';

// Ajv knows no bigint. It is shown a copy with those rounded, and the keywords that compare values look behind it.
const originals = new WeakMap<object, object>();

function holdsBigint(value: unknown): boolean {
  return typeof value === 'bigint' || (typeof value === 'object' && !!value && Object.values(value).some(holdsBigint));
}

function round(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (!Array.isArray(value) && !isObject(value)) return value;
  const copy = Array.isArray(value)
    ? value.map(round)
    : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, round(item)]));
  originals.set(copy, value);
  return copy;
}

/** A schema or arguments, in the form that Ajv is given. */
export function rounded(value: Record<string, unknown>): Record<string, unknown> {
  return holdsBigint(value) ? (round(value) as Record<string, unknown>) : value;
}

function exact(container: object | undefined, key: PropertyKey | undefined, seen: unknown): unknown {
  const original = container && originals.get(container);
  return original && key !== undefined ? Reflect.get(original, key) : seen;
}

function isSame(one: unknown, other: unknown): boolean {
  return one === other || isDeepStrictEqual(one, other);
}

interface Comparison {
  readonly type?: 'number' | 'array';
  readonly demand: string;
  readonly holds: (value: never, rule: never) => boolean;
}

type Numeric = number | bigint;

const comparisons: Readonly<Record<string, Comparison>> = {
  minimum: { type: 'number', demand: 'must be at least', holds: (value: Numeric, rule: Numeric) => value >= rule },
  maximum: { type: 'number', demand: 'must be at most', holds: (value: Numeric, rule: Numeric) => value <= rule },
  exclusiveMinimum: { type: 'number', demand: 'must be above', holds: (value: Numeric, rule: Numeric) => value > rule },
  exclusiveMaximum: { type: 'number', demand: 'must be below', holds: (value: Numeric, rule: Numeric) => value < rule },
  const: { demand: 'must be', holds: isSame },
  enum: {
    demand: 'must be one of',
    holds: (value: unknown, rule: unknown[]) => rule.some((one) => isSame(one, value)),
  },
  uniqueItems: {
    type: 'array',
    demand: 'must have unique items:',
    holds: (items: unknown[], rule: boolean) => !rule || new Set(items.map(canonicalJson)).size === items.length,
  },
};

export function compareExactly(ajv: Ajv2020): void {
  for (const [keyword, { type, demand, holds }] of Object.entries(comparisons)) {
    const definition: FuncKeywordDefinition = {
      keyword,
      type,
      errors: false,
      error: {
        message: ({ schema, parentSchema }) => `${demand} ${stringifyJson(exact(parentSchema, keyword, schema))}`,
      },
      compile(schema, parentSchema) {
        const rule = exact(parentSchema, keyword, schema);
        return (data, context) =>
          holds(exact(context?.parentData, context?.parentDataProperty, data) as never, rule as never);
      },
    };
    ajv.removeKeyword(keyword).addKeyword(definition);
  }
}
