import { createParamDecorator, type PipeTransform, type Type } from '@nestjs/common';
import { ApiQuery } from '@nestjs/swagger';
import { getMetadataStorage, type MetadataStorage, validateSync, ValidationTypes } from 'class-validator';
import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { conversionsOf } from '../dto/rules.js';
import { bodyTooLarge, notJson } from './json-body.js';
import { isMultipart, UnreadBody } from './unread-body.js';

type Rule = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];

const options = {
  stopAtFirstError: true,
  skipUndefinedProperties: true,
  validationError: { target: false, value: false },
};

const squash = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');
const invalid = (message: string): GatewayError => new GatewayError('invalid_request', message);

/**
 * Whether a rule surely holds. `validateSync` searches the rules of every class on each call, so it is left to find and
 * word what is wrong.
 */
function checkOf(rule: Rule): (dto: Record<string, unknown>) => boolean {
  const { type, propertyName: property, constraints, each } = rule;
  const [constraint] = getMetadataStorage().getTargetValidatorConstraints(rule.constraintCls);
  return (object) => {
    const value = object[property];
    if (value === undefined) return type !== ValidationTypes.IS_DEFINED;
    const given = { targetName: '', object, property, value, constraints };
    return !each && constraint?.instance.validate(value, given) === true;
  };
}

/** Checks a body or a query string against a class. `null` means absent, and an unknown field is named. */
export class Valid<Dto extends object> implements PipeTransform<unknown, Dto> {
  private readonly fields: ReadonlySet<string>;
  private readonly checks: readonly ((dto: Record<string, unknown>) => boolean)[];
  private readonly conversions: ReturnType<typeof conversionsOf>;

  constructor(private readonly type: Type<Dto>) {
    const rules = getMetadataStorage().getTargetValidationMetadatas(type, '', true, false);
    this.fields = new Set(rules.map((rule) => rule.propertyName));
    this.checks = rules.map(checkOf);
    this.conversions = conversionsOf(type);
  }

  transform(input: unknown): Dto {
    if (!isObject(input)) throw invalid('The body must be a JSON object, sent as Content-Type: application/json.');
    const dto = new this.type();
    for (const [name, value] of Object.entries(input)) {
      if (value === null || value === undefined) continue;
      if (!this.fields.has(name)) throw this.unknown(name);
      const convert = this.conversions.get(name);
      (dto as Record<string, unknown>)[name] = convert ? convert(value) : value;
    }
    if (this.checks.every((passes) => passes(dto as Record<string, unknown>))) return dto;
    const problems = validateSync(dto, options).flatMap(({ constraints = {} }) => Object.values(constraints));
    if (problems.length > 0) throw invalid(`${problems.join('; ')}.`);
    return dto;
  }

  private unknown(name: string): GatewayError {
    const fields = [...this.fields];
    const meant = fields.find((field) => squash(field) === squash(name));
    const hint = meant ? `Did you mean "${meant}"?` : `The fields are: ${fields.join(', ')}.`;
    return invalid(`Unknown field "${name.slice(0, 100)}". ${hint}`);
  }
}

// Not Nest's own @Body and @Query, which a host application's global pipes would judge first, by other rules.
const Part = createParamDecorator((part: 'body' | 'query', context) => {
  const value = context.getArgByIndex<Record<string, unknown>>(0)[part];
  if (value instanceof UnreadBody) throw isMultipart(value.incoming) ? notJson() : bodyTooLarge();
  return value;
});

/** The parsed body, for a protocol that checks it by its own rules. */
export function UncheckedBody(): ParameterDecorator {
  return Part('body');
}

export function ValidBody(type: Type<object>): ParameterDecorator {
  return Part('body', new Valid(type));
}

export function ValidQuery(type: Type<object>): ParameterDecorator {
  return (target, name = '', index) => {
    Part('query', new Valid(type))(target, name, index);
    ApiQuery({ type })(target, name, Object.getOwnPropertyDescriptor(target, name) ?? {});
  };
}
