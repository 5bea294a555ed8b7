import { ConfigurationError } from '../../core/errors.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import { listOf, type Node, textOf } from './references.js';

const jsonTypes = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
/** What springfox writes for an `@ApiImplicitParam`. `ref` stands for a type that it could not name. */
const javaTypes = new Map([
  ['int', ['integer']],
  ['long', ['integer']],
  ['double', ['number']],
  ['float', ['number']],
  ['ref', []],
]);
const shownFormats = ['date', 'date-time', 'time', 'duration', 'email', 'uri', 'uuid', 'int32', 'int64'];
const copied = [
  ...['const', 'default', 'minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
  ...['minLength', 'maxLength', 'minItems', 'maxItems', 'uniqueItems', 'minProperties', 'maxProperties'],
];

export function typesOf(node: Node): string[] {
  const written: unknown[] = [node.type ?? (node.properties ? 'object' : [])].flat();
  return written.flatMap((type) => {
    const name = type === null ? 'null' : textOf(type).toLowerCase();
    const known = jsonTypes.includes(name) ? [name] : javaTypes.get(name);
    if (!known) throw new ConfigurationError(`Its schema has the unknown type ${stringifyJson(type).slice(0, 40)}`);
    return known;
  });
}

/** The example stays, since it is often the only hint of how a service writes its dates. */
export function descriptionOf({ description, title, example }: Node): string {
  // A title that is one word of ASCII is a class's name.
  const text = textOf(description) || textOf(title).replace(/^[\w«»,]+$/, '');
  const sample = ['string', 'number', 'bigint'].includes(typeof example) ? `Example: ${String(example)}` : '';
  return `${text} ${sample}`.trim();
}

function isPattern(pattern: unknown): boolean {
  try {
    return typeof pattern === 'string' && new RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}

/** Annotations in Java hold only text, so the allowed values of a number often come in quotes. */
function valuesOf(node: Node, types: readonly string[]): unknown[] {
  const quoted = (value: unknown): value is string =>
    typeof value === 'string' && /^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(value);
  const takesText = !types.length || types.includes('string');
  return listOf(node.enum).map((value) => (!takesText && quoted(value) ? parseJson(value) : value));
}

/** The keywords of a schema that hold no other schema, in JSON Schema 2020-12. The rest is the service's to check. */
export function plainKeywords(node: Node): Node {
  const declared = typesOf(node);
  const nullable = node.nullable === true || node['x-nullable'] === true;
  const types = [...new Set(nullable && declared.length ? [...declared, 'null'] : declared)];
  const values = valuesOf(node, types);
  const description = descriptionOf(node);
  const given = new Map<string, unknown>(
    copied.flatMap((keyword) => (node[keyword] === undefined ? [] : [[keyword, node[keyword]]])),
  );
  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (node[exclusive] === true && given.has(bound)) given.set(exclusive, node[bound]).delete(bound);
    else if (typeof node[exclusive] === 'boolean') given.delete(exclusive);
  }
  return {
    ...(types.length > 0 && { type: types.length > 1 ? types : types[0] }),
    ...(description && { description }),
    ...(values.length > 0 && { enum: [...new Set(nullable ? [...values, null] : values)] }),
    ...(shownFormats.includes(textOf(node.format)) && { format: node.format }),
    ...(isPattern(node.pattern) && { pattern: node.pattern }),
    ...Object.fromEntries(given),
  };
}
