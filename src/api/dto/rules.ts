import { applyDecorators, type Type } from '@nestjs/common';
import { ValidateBy } from 'class-validator';
import { isObject, stringifyJson } from '../../core/json.js';

export const maxIdLength = 256;
export const maxMetadataBytes = 16 * 1024;
export const maxDepth = 32;
export const idRule = `must be text of 1 to ${maxIdLength} characters`;

type Conversion = (value: unknown) => unknown;

const conversionsKey = Symbol('conversions');

export function conversionsOf(type: Type): ReadonlyMap<string, Conversion> {
  return (Reflect.getMetadata(conversionsKey, type) as Map<string, Conversion> | undefined) ?? new Map();
}

/** Changes a field's value before it is checked. */
export function Convert(conversion: Conversion): PropertyDecorator {
  return ({ constructor }, name) => {
    const conversions = new Map(conversionsOf(constructor as Type)).set(String(name), conversion);
    Reflect.defineMetadata(conversionsKey, conversions, constructor);
  };
}

/** `problem` says what is wrong with a value, if anything. */
export function Rule(name: string, problem: (value: unknown) => string | undefined): PropertyDecorator {
  return ValidateBy({
    name,
    validator: {
      validate: (value) => problem(value) === undefined,
      defaultMessage: (field) => `$property ${problem(field?.value) ?? ''}`,
    },
  });
}

export function isId(value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || !value.isWellFormed()) return false;
  return value.length <= maxIdLength || (value.length <= 2 * maxIdLength && Array.from(value).length <= maxIdLength);
}

/** Text, or a whole number, which is taken as its digits. */
export function IsId(): PropertyDecorator {
  return applyDecorators(
    Convert((value) => (typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value)),
    Rule('isId', (value) => (isId(value) ? undefined : `${idRule}, or a whole number`)),
  );
}

export function IsWithin(least: number, most: number, whole = false): PropertyDecorator {
  const fits = (value: unknown): boolean =>
    typeof value === 'number' && value >= least && value <= most && (!whole || Number.isInteger(value));
  return Rule('isWithin', (value) =>
    fits(value) ? undefined : `must be a ${whole ? 'whole ' : ''}number from ${least} to ${most}`,
  );
}

function dataProblem(value: unknown, depth: number): string | undefined {
  if (depth > maxDepth) return `is nested more than ${maxDepth} levels deep`;
  // A host application's own body parser has already rounded such a number.
  if (typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
    return 'holds a number that cannot be kept exactly; send it as text';
  }
  if (typeof value !== 'object' || value === null) return undefined;
  for (const item of Object.values(value)) {
    const problem = dataProblem(item, depth + 1);
    if (problem) return problem;
  }
  return undefined;
}

/** A JSON object of the caller's own, within limits. */
export function IsData(maxBytes: number): PropertyDecorator {
  return Rule('isData', (value) => {
    if (!isObject(value)) return 'must be a JSON object';
    return (
      dataProblem(value, 1) ??
      (Buffer.byteLength(stringifyJson(value)) > maxBytes ? `is larger than ${maxBytes} bytes` : undefined)
    );
  });
}
