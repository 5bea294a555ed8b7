import { applyDecorators, type Type } from '@nestjs/common';
import { ApiPropertyOptional } from '@nestjs/swagger';
import { IsBoolean, ValidateBy } from 'class-validator';
import { idRule, type Rule as ValueRule } from '../../runs/asking/query-rules.js';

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

export function Rule(name: string, problem: ValueRule): PropertyDecorator {
  return ValidateBy({
    name,
    validator: {
      validate: (value) => problem(value) === undefined,
      defaultMessage: (field) => `$property ${problem(field?.value) ?? ''}`,
    },
  });
}

export const digitsOf: Conversion = (value) =>
  typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value;

/** A boolean, also as the text that forms and query strings hold. */
export function Switch(description: string): PropertyDecorator {
  return applyDecorators(
    ApiPropertyOptional({ type: Boolean, description }),
    Convert((value) => (typeof value === 'string' && /^(true|false)$/i.test(value) ? /^t/i.test(value) : value)),
    IsBoolean(),
  );
}

/** Text, or a whole number, which is taken as its digits. */
export function IsId(): PropertyDecorator {
  return applyDecorators(
    Convert(digitsOf),
    Rule('isId', (value) => idRule(value)?.concat(', or a whole number')),
  );
}

export function IsWithin(least: number, most: number, whole = false): PropertyDecorator {
  const fits = (value: unknown): boolean =>
    typeof value === 'number' && value >= least && value <= most && (!whole || Number.isInteger(value));
  return Rule('isWithin', (value) =>
    fits(value) ? undefined : `must be a ${whole ? 'whole ' : ''}number from ${least} to ${most}`,
  );
}
