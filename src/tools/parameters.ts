import { Ajv2020, type ErrorObject } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { suggest } from '../config/problems.js';
import { ConfigurationError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import type { Arguments } from '../core/tool.js';
import { invalidArguments } from './arguments.js';
import { compareExactly, rounded } from './long-integers.js';

type Schema = Record<string, unknown>;

export interface Parameters {
  /** What the model is shown. */
  readonly schema: Schema;
  /** The arguments that `properties` declares. */
  readonly names: readonly string[];
  /** Throws a `ToolError` that tells the model what to correct. */
  readonly validate: (args: Arguments) => void;
}

function namesOf({ properties }: Schema): string[] {
  return isObject(properties) ? Object.keys(properties) : [];
}

const composing = ['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'patternProperties'];

function without(schema: Schema, hidden: readonly string[]): Schema {
  const { properties = {}, required } = schema;
  const shown = (name: unknown): boolean => !hidden.includes(name as string);
  return {
    type: 'object',
    ...schema,
    properties: isObject(properties)
      ? Object.fromEntries(Object.entries(properties).filter(([name]) => shown(name)))
      : properties,
    ...(Array.isArray(required) && { required: required.filter(shown) }),
  };
}

/** An object that lists its properties takes no others, unless it says so. */
function closed(schema: unknown): unknown {
  if (!isObject(schema)) return schema;
  const copy = { ...schema };
  if ('items' in schema) copy.items = closed(schema.items);
  if (!isObject(schema.properties)) return copy;
  copy.properties = Object.fromEntries(Object.entries(schema.properties).map(([name, item]) => [name, closed(item)]));
  if ('additionalProperties' in schema || 'unevaluatedProperties' in schema) return copy;

  const composed = composing.some((keyword) => keyword in schema);
  const names = namesOf(schema);
  for (const name of !composed && Array.isArray(schema.required) ? schema.required.map(String) : []) {
    if (!names.includes(name)) throw new Error(`"${name}" is required but not declared. ${suggest(name, names)}`);
  }
  return { ...copy, unevaluatedProperties: false };
}

function describe({ instancePath, params, message = 'is invalid' }: ErrorObject): string {
  const place = instancePath.slice(1).replaceAll('/', '.');
  const extra: unknown = params.unevaluatedProperty ?? params.additionalProperty;
  if (typeof extra === 'string') return `${place && `${place}.`}${extra} is not a parameter of this tool`;
  return `${place || 'the arguments'} ${message}`;
}

/** Compiles tools' JSON Schemas. The compiled code lives as long as the compiler and its tools do. */
export class ParameterCompiler {
  private readonly ajv: Ajv2020;

  constructor({ validateFormats = true } = {}) {
    this.ajv = new Ajv2020({
      allErrors: true,
      ownProperties: true,
      addUsedSchema: false,
      multipleOfPrecision: 6,
      strictTypes: false,
      strictTuples: false,
      keywords: ['example'],
      logger: false,
      validateFormats,
    });
    formats.default(this.ajv, { keywords: false });
    compareExactly(this.ajv);
  }

  /** `hidden` names the arguments that are not the model's to give. */
  compile(declared: Schema, hidden: readonly string[]): Parameters {
    const schema = without(declared, hidden);
    delete schema.$schema;
    if (schema.type !== 'object')
      throw new ConfigurationError('Write "type: object", with arguments as its properties');
    try {
      // Ajv resolves a reference to the root, `#`, only in a schema that has an id.
      const isValid = this.ajv.compile(rounded({ $id: 'arguments', ...(closed(schema) as Schema) }));
      const validate = (args: Arguments): void => {
        if (!isValid(rounded(args))) throw invalidArguments((isValid.errors ?? []).map(describe));
      };
      return { schema, names: namesOf(schema), validate };
    } catch (error) {
      throw new ConfigurationError(`Not a usable JSON Schema: ${(error as Error).message}`);
    }
  }
}
