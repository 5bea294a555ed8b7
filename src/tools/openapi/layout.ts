import { ownHeaders } from '../../config/tool-schema.js';
import { ConfigurationError } from '../../core/errors.js';
import type { Field } from '../sources/provider.js';
import { type Node, objectOf, textOf } from '../sources/references.js';
import { descriptionOf } from '../sources/schema-keywords.js';
import { type Schema, SchemaReader } from '../sources/schema-reader.js';
import { formType } from './swagger.js';

export interface HttpField extends Field {
  /** `whole` is a body that is not an object with fields. */
  readonly location: 'path' | 'query' | 'header' | 'body' | 'whole';
  /** As OpenAPI names them, or `json`. */
  readonly style?: string;
  readonly explode?: boolean;
}

export interface BodyFormat {
  readonly encoding: 'json' | 'form' | 'text';
  readonly contentType: string;
}

/** An operation's inputs as one flat list of arguments. */
export interface Layout {
  /** With the arguments' names as its placeholders. */
  readonly path: string;
  readonly fields: readonly HttpField[];
  readonly body?: BodyFormat;
}

export interface Inputs {
  readonly document: Node;
  readonly method: string;
  readonly path: string;
  readonly parameters: readonly Node[];
  readonly body?: Node;
}

type Input = Omit<HttpField, 'argument'>;

const pathVariable = /\{([^{}]+)\}/g;
/** They say who calls or what is called, which is never the model's to say. */
const guardedHeaders =
  /^((proxy-)?authorization|cookie|host|forwarded|x-forwarded-.*|x-real-ip|x-(http-)?method(-override)?|x-(original|rewrite)-url)$/i;

function described(schema: Schema, owner: Node): Schema {
  const description = descriptionOf(owner);
  // A schema with fields may be part of a circle, which a copy would not be.
  return description && !schema.properties ? { ...schema, description } : schema;
}

function spread(schema: Schema, location: 'query' | 'body', required: boolean): Input[] {
  return Object.entries(schema.properties ?? {}).map(([name, part]) => ({
    name,
    location,
    schema: part,
    required: required && !!schema.required?.includes(name),
  }));
}

function fromParameter(parameter: Node, reader: SchemaReader, configuredHeaders: readonly string[]): Input[] {
  const [name, location, required] = [textOf(parameter.name), textOf(parameter.in), parameter.required === true];
  const header = location === 'cookie' ? 'cookie' : location === 'header' ? name.toLowerCase() : undefined;
  if (header !== undefined) {
    if (configuredHeaders.includes(header) || ownHeaders.test(header) || /^(accept|content-type)$/.test(header))
      return [];
    if (guardedHeaders.test(header)) {
      if (required) throw new ConfigurationError(`It needs the header ${header}. Set it in "headers"`);
      return [];
    }
  }
  const isPlaced = location === 'path' || location === 'query' || location === 'header';
  if (!isPlaced || !name || (header !== undefined && !/^[\w.-]+$/.test(header))) {
    throw new ConfigurationError(`Its parameter "${name}" needs a valid "name", and "in" as path, query or header`);
  }
  const [media] = Object.values(objectOf(parameter.content));
  const schema = reader.read(parameter.schema ?? objectOf(media).schema);
  const style = media ? 'json' : textOf(parameter.style) || (location === 'query' ? 'form' : 'simple');
  const explode = typeof parameter.explode === 'boolean' ? parameter.explode : style === 'form';
  if (style === 'matrix' || style === 'label') throw new ConfigurationError(`The ${style} style is not supported`);
  // Such as a Pageable: the request holds its fields, and never its own name.
  if (style === 'form' && explode && schema.properties) return spread(schema, 'query', required);
  return [{ name, location, schema: described(schema, parameter), required, style, explode }];
}

function fromBody(body: Node, reader: SchemaReader): { inputs: Input[]; format: BodyFormat } {
  const content = objectOf(body.content);
  const types = Object.keys(content);
  const patterns = [
    /^application\/json/i,
    /^application\/[\w.-]+\+json/i,
    /\/\*/,
    /x-www-form-urlencoded/i,
    /^text\/plain/i,
  ];
  const type = patterns.map((pattern) => types.find((one) => pattern.test(one))).find(Boolean);
  if (!type) {
    throw new ConfigurationError(
      `Its body is ${types.join(' or ') || 'of no type'}, and not JSON, a form or plain text`,
    );
  }
  const media = objectOf(content[type]);
  const schema = reader.read(media.schema);
  const isOpenType = type.includes('*');
  const format: BodyFormat = /urlencoded/i.test(type)
    ? { encoding: 'form', contentType: `${formType}; charset=UTF-8` }
    : /^text\//i.test(type) || (isOpenType && schema.type === 'string')
      ? { encoding: 'text', contentType: 'text/plain; charset=UTF-8' }
      : { encoding: 'json', contentType: isOpenType ? 'application/json' : type.replace(/[^\w/.+-].*/s, '') };

  if (format.encoding === 'text' || !schema.properties || schema.additionalProperties !== false) {
    const required = body.required !== false;
    return { format, inputs: [{ name: 'body', location: 'whole', schema: described(schema, body), required }] };
  }
  const inputs = spread(schema, 'body', true).map((input) => {
    const { style, explode } = objectOf(objectOf(media.encoding)[input.name]);
    return { ...input, style: textOf(style), explode: explode !== false };
  });
  return { format, inputs };
}

/** Of two inputs with one name, the later is called after its place, as in `body_id`. */
function named(inputs: readonly Input[]): HttpField[] {
  const taken = new Set<string>(['__proto__']);
  return inputs.map((input) => {
    let argument = input.name.replace(/[^\p{L}\d_.-]/gu, '_').replace(/^(?![\p{L}_])/u, '_');
    while (taken.has(argument)) argument = `${input.location}_${argument}`;
    taken.add(argument);
    return { ...input, argument };
  });
}

export function layoutOf({ document, method, path, parameters, body }: Inputs, headers: readonly string[]): Layout {
  if (method === 'GET' && body?.required) throw new ConfigurationError('It is a GET with a body');
  const reader = new SchemaReader(document);
  const given = parameters.flatMap((parameter) => fromParameter(parameter, reader, headers));
  // The path decides which variables there are: a handler that ignores one does not declare it.
  const inPath = [...new Set([...path.matchAll(pathVariable)].map(([, name = '']) => name))].map((name): Input => {
    const declared = given.find((input) => input.location === 'path' && input.name === name);
    return { name, location: 'path', schema: { type: 'string' }, ...declared, required: true };
  });
  // springdoc lists a field twice when a handler takes it both alone and inside an object.
  const others = new Map(given.map((input) => [`${input.location} ${input.name}`, input]));
  const { inputs = [], format } = body && method !== 'GET' ? fromBody(body, reader) : {};
  const fields = named([...inPath, ...[...others.values()].filter(({ location }) => location !== 'path'), ...inputs]);
  const argumentOf = (name: string): string => fields.find((field) => field.name === name)?.argument ?? name;
  return { path: path.replace(pathVariable, (_match, name: string) => `{${argumentOf(name)}}`), fields, body: format };
}
