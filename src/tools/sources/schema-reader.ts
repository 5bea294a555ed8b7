import { ConfigurationError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { listOf, lookUp, type Node, objectOf } from './references.js';
import { plainKeywords, typesOf } from './schema-keywords.js';

/** A schema without `$ref` and `allOf`. Schemas refer to each other directly, and may do so in a circle. */
export interface Schema {
  [keyword: string]: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
}

const maxSchemas = 5000;
const maxDepth = 200;

function branchesOf(node: Node): unknown[] {
  return listOf(node.oneOf ?? node.anyOf);
}

function merge(parts: readonly Node[]): Node {
  const properties = new Map<string, unknown>();
  for (const [name, schema] of parts.flatMap((part) => Object.entries(objectOf(part.properties)))) {
    const earlier = properties.get(name);
    properties.set(name, earlier === undefined || earlier === schema ? schema : { allOf: [earlier, schema] });
  }
  return {
    ...Object.fromEntries(parts.flatMap((part) => Object.entries(part))),
    required: parts.flatMap((part) => listOf(part.required)),
    ...(properties.size > 0 && { properties: Object.fromEntries(properties) }),
  };
}

/** Reads the schemas of one operation, as OpenAPI 2, 3.0 and 3.1 and MCP servers write them. */
export class SchemaReader {
  private readonly known = new Map<unknown, Schema>();
  private readonly flattened = new Map<unknown, Node>();

  constructor(private readonly root: unknown) {}

  read(value: unknown, depth = 0): Schema {
    const isAlias = isObject(value) && typeof value.$ref === 'string' && Object.keys(value).length === 1;
    const identity = isAlias ? lookUp(this.root, value.$ref as string) : value;
    const known = isObject(identity) ? this.known.get(identity) : undefined;
    if (known) return known;
    if (this.known.size > maxSchemas || depth > maxDepth) {
      throw new ConfigurationError(`Its schema has more than ${maxSchemas} parts or ${maxDepth} levels`);
    }
    const node = this.flatten(identity);
    const branches = branchesOf(node);
    const schema: Schema = plainKeywords(branches.length ? { description: node.description } : node);
    this.known.set(identity, schema);
    const readPart = (part: unknown): Schema => this.read(part, depth + 1);

    if (branches.length) {
      // Each branch takes the shared keywords, so that it can refuse what neither declares. Subtypes often
      // overlap, so a value may fit more than one.
      const shared = { ...node, oneOf: undefined, anyOf: undefined, description: undefined };
      const isBare = !node.properties && !node.nullable && !listOf(node.required).length;
      schema.anyOf = branches.map((branch) => readPart(isBare ? branch : { allOf: [shared, branch] }));
    } else {
      // Some upstreams refuse an array without items.
      if (typesOf(node).includes('array')) schema.items = readPart(isObject(node.items) ? node.items : {});
      Object.assign(schema, this.objectKeywords(node, readPart));
    }
    return schema;
  }

  /** One level of a schema, with its `$ref`, `allOf` and "this or null" folded in. */
  flatten(value: unknown = {}, depth = 0): Node {
    if (typeof value === 'boolean') return {};
    if (!isObject(value)) throw new ConfigurationError('A part of its schema is not a schema');
    if (depth > maxDepth) throw new ConfigurationError(`Its schema has more than ${maxDepth} levels`);
    const known = this.flattened.get(value);
    if (known) return known;
    // What a schema that includes itself finds.
    this.flattened.set(value, {});

    // Some serialisers write every keyword that is not set as null.
    const set = Object.entries(value).filter(([keyword, rule]) => rule !== null || keyword === 'const');
    const { $ref, allOf, ...own } = Object.fromEntries(set);
    const parts = typeof $ref === 'string' ? [this.flatten(lookUp(this.root, $ref), depth + 1)] : [];
    for (const part of listOf(allOf).map((one) => this.flatten(one, depth + 1))) {
      // A subtype takes its parent's fields, and not the parent's list of subtypes.
      const isParent = part.discriminator && (listOf(allOf).length > 1 || own.properties);
      parts.push(isParent ? { ...part, discriminator: undefined, oneOf: undefined, anyOf: undefined } : part);
    }
    const branches = branchesOf(own);
    const solid = branches.filter((branch) => objectOf(branch).type !== 'null');
    if (solid.length === 1 && branches.length === 2) {
      parts.push(this.flatten(solid[0], depth + 1), { nullable: true });
      delete own.oneOf;
      delete own.anyOf;
    }
    const node = parts.length ? merge([...parts, own]) : own;
    node.required &&= [...new Set(listOf(node.required))];
    this.flattened.set(value, node);
    return node;
  }

  private objectKeywords(node: Node, readPart: (part: unknown) => Schema): Schema {
    if (node.properties !== undefined && !isObject(node.properties)) {
      throw new ConfigurationError('"properties" in its schema is not a mapping');
    }
    const declared = Object.entries(objectOf(node.properties));
    const { additionalProperties: extra } = node;
    const additionalProperties = isObject(extra) ? readPart(extra) : extra === undefined ? undefined : !!extra;
    if (!declared.length) return additionalProperties === undefined ? {} : { additionalProperties };

    const required = listOf(node.required).filter((name) => typeof name === 'string');
    const undeclared = required.filter((name) => !declared.some(([one]) => one === name)).map((name) => [name, {}]);
    const writable = ([...declared, ...undeclared] as typeof declared).filter(
      ([, part]) => this.flatten(part).readOnly !== true,
    );
    const properties = Object.fromEntries(writable.map(([name, part]) => [name, readPart(part)]));
    const needed = required.filter((name) => Object.hasOwn(properties, name));
    return {
      properties,
      ...(needed.length > 0 && { required: needed }),
      // A parent type stands for subtypes whose fields it does not list.
      additionalProperties: additionalProperties ?? !!(node.discriminator ?? node.patternProperties),
    };
  }
}
