import { z } from 'zod';
import { fileSchema } from '../../config/file-schema.js';
import { duration } from '../../config/values.js';
import { descriptions } from './descriptions.js';

interface Schema {
  type?: string | string[];
  pattern?: string;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  description?: string;
  examples?: unknown[];
}

const variable = String.raw`\$\{[A-Za-z_]`;

function allow(schema: Schema, type: string): void {
  if (schema.type) schema.type = [...new Set([schema.type, type].flat())];
}

function anyCase(word: unknown): string {
  return String(word).replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
}

/** Zod describes what comes out of a preprocessing step, so the step is asked what else it takes. */
function allowShorthands(step: z.core.$ZodType, schema: Schema): void {
  const convert = (value: unknown): unknown => z.safeParse(step, value).data;
  if (typeof convert('text') === 'object') allow(schema, 'string');
  if (Array.isArray(convert({}))) allow(schema, 'object');
  if (convert(1) === '1') allow(schema, 'integer');
  if (convert('1') === 1) schema.pattern = String.raw`${variable}|^[\d.]+$`;
  const words = schema.anyOf?.[0]?.enum;
  if (words) schema.anyOf = [{ enum: words }, { pattern: `${variable}|^(${words.map(anyCase).join('|')})$` }];
}

/** An editor sees the file before `${NAME}` is filled in, and before any value is converted. */
function widen(source: z.core.$ZodType, schema: Schema): void {
  if (source instanceof z.ZodNumber) {
    allow(schema, 'string');
    schema.pattern = variable;
  } else if (source instanceof z.ZodString && schema.pattern && !schema.pattern.startsWith(variable)) {
    schema.pattern = `${variable}|${schema.pattern}`;
  } else if (source instanceof z.ZodEnum) {
    schema.anyOf = [{ enum: schema.enum }, { pattern: variable }];
    delete schema.enum;
  } else if (source === duration) {
    schema.examples = ['500ms', '30s', '5m', '24h', '7d'];
  } else if (source instanceof z.ZodPipe && source.in instanceof z.ZodTransform) {
    allowShorthands(source.in, schema);
  }
}

function polish(schema: Schema, path: string[]): void {
  // What only code can give, such as a function, comes out as an option that takes everything.
  schema.anyOf &&= schema.anyOf.filter((option) => Object.keys(option).length > 0);
  for (const option of schema.anyOf ?? schema.oneOf ?? []) polish(option, path);
  for (const entry of [schema.items, schema.additionalProperties]) {
    if (typeof entry === 'object') polish(entry, [...path, '*']);
  }
  for (const [key, property] of Object.entries(schema.properties ?? {})) {
    property.description ??= descriptions[[...path, key].join('.')];
    polish(property, [...path, key]);
  }
}

/** The JSON Schema of gateway.yaml as people write it. Draft 7 is the one that every YAML editor reads. */
export function schemaText(source: z.ZodType = fileSchema): string {
  const generated = z.toJSONSchema(source, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema }) => widen(zodSchema, jsonSchema as Schema),
  });
  // Places that share a zod schema share an object, and each needs a description of its own.
  const schema = JSON.parse(JSON.stringify(generated)) as Schema;
  polish(schema, []);
  // A section whose entries are all commented out reads as null.
  for (const section of Object.values(schema.properties ?? {})) allow(section, 'null');
  return JSON.stringify({ title: 'gateway.yaml', ...schema }, null, 2);
}
