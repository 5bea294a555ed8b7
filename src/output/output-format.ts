import { createRequire } from 'node:module';
import { createContext, Script } from 'node:vm';
import type * as Re2 from '@bufbuild/re2';
import { Ajv2020, type ErrorObject, type Options, type ValidateFunction } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { LRUCache } from 'lru-cache';
import { suggest } from '../config/problems.js';
import { GatewayError } from '../core/errors.js';
import { isObject, parseJson, stringifyJson } from '../core/json.js';
import type { OutputSchema } from '../core/turn.js';
import { compareExactly, rounded } from '../tools/long-integers.js';

const maxProblems = 10;
const maxCheckMs = 1000;
/** Without these, a check takes time in proportion to the schema and the answer. */
const mayBeSlow = /"(\$ref|\$dynamicRef|\$recursiveRef|uniqueItems|format|pattern|patternProperties)":/;
/** Ajv keeps the code of every schema that it has compiled, so it is replaced now and then. */
const schemasPerCompiler = 500;

export interface OutputFormat {
  /** Tells a model what to answer. */
  readonly instructions: string;
  /** `json` is the answer without a code fence around it. Nothing is ever repaired. */
  check(text: string): { json: string; problem?: string };
}

/** Callers bring these patterns, so they run on an engine whose time is linear. It is loaded at the first one. */
const linearRegExp = Object.assign(
  (pattern: string) => {
    const { RE2JS } = createRequire(import.meta.url)('@bufbuild/re2') as typeof Re2;
    const compiled = RE2JS.compile(
      pattern.replace(/\\\\|\\u([\da-f]{4})/gi, (all, hex?: string) => (hex ? `\\x{${hex}}` : all)),
    );
    return { test: (text: string) => compiled.test(text), toString: () => pattern };
  },
  { code: 'linearRegExp' },
);

const options: Options = { allErrors: true, ownProperties: true, addUsedSchema: false, strict: false, logger: false };
const known = new LRUCache<string, OutputFormat>({ max: schemasPerCompiler });
let compiler: Ajv2020 | undefined;
let compiled = 0;

/** Ajv resolves a reference to the root, `#`, only in a schema that it keeps or that has an id. */
function compilable(schema: OutputSchema): OutputSchema {
  return rounded({ $id: 'answer', ...schema, $schema: undefined });
}

function compile(schema: OutputSchema): ValidateFunction {
  if (!compiler || ++compiled % schemasPerCompiler === 0) {
    compiler = new Ajv2020({ ...options, multipleOfPrecision: 6, code: { regExp: linearRegExp } });
    formats.default(compiler, { keywords: false });
    compareExactly(compiler);
  }
  if ((schema.type ?? 'object') !== 'object') throw new Error('its type must be "object"; put a list into a property');
  const [keys, { keywords }] = [Object.keys(schema), compiler.RULES];
  // Unknown keywords are ignored, so `{ spam: boolean }` would let any object by.
  if (keys.length > 0 && !keys.some((key) => Object.hasOwn(keywords, key)))
    throw new Error('it has no keyword; list the fields under "properties", each with its "type"');
  if (schema.$async) throw new Error('$async is not supported');
  return compiler.compile(compilable(schema));
}

function describe({ instancePath, message = 'is invalid', params }: ErrorObject): string {
  const extra: unknown = params.additionalProperty ?? params.unevaluatedProperty;
  return `${instancePath || 'The object'} ${message}${typeof extra === 'string' ? ` (${extra})` : ''}.`;
}

function unfenced(text: string): string {
  const trimmed = text.trim();
  const [open, close] = [trimmed.indexOf('```'), trimmed.lastIndexOf('```')];
  if (trimmed.startsWith('{') || open === close) return trimmed;
  return trimmed
    .slice(open + 3, close)
    .replace(/^json/i, '')
    .trim();
}

function problemOf(json: string, isValid: ValidateFunction): string | undefined {
  let value: unknown;
  try {
    value = parseJson(json);
  } catch {
    return 'It is not valid JSON.';
  }
  if (!isObject(value)) return 'It is not a JSON object.';
  try {
    return isValid(rounded(value)) ? undefined : isValid.errors?.slice(0, maxProblems).map(describe).join(' ');
  } catch {
    return 'It is nested too deeply, or the schema refers to itself without end.';
  }
}

let watch: { readonly script: Script; readonly context: { work?: () => unknown } } | undefined;

/** A few references can make a check take years, and only a script's time-out can interrupt running code. */
function inTime<Result>(work: () => Result): Result {
  watch ??= { script: new Script('work()'), context: createContext({}) };
  watch.context.work = work;
  try {
    return watch.script.runInContext(watch.context, { timeout: maxCheckMs }) as Result;
  } catch {
    const message = `Checking the answer against its schema took more than ${maxCheckMs} ms. Simplify the schema.`;
    throw new GatewayError('invalid_output', message);
  } finally {
    watch.context.work = undefined;
  }
}

/** Compiles each schema once. Throws an `Error` that says what is wrong with one that is unusable. */
export function outputFormat(schema: OutputSchema): OutputFormat {
  const text = stringifyJson(schema);
  let format = known.get(text);
  if (!format) {
    const isValid = compile(schema);
    const watched = mayBeSlow.test(text);
    format = {
      instructions: `Give your final answer as one JSON object and nothing else. It must match this JSON Schema:\n${text}`,
      check(answer) {
        const json = unfenced(answer);
        return { json, problem: watched ? inTime(() => problemOf(json, isValid)) : problemOf(json, isValid) };
      },
    };
    known.set(text, format);
  }
  return format;
}

export function schemaProblem(schema: OutputSchema): string | undefined {
  try {
    outputFormat(schema);
    return undefined;
  } catch (error) {
    return `is not a usable JSON Schema: ${(error as Error).message}`;
  }
}

/** Of a usable schema. A check ignores a keyword that it does not know, so a misspelt one would let any answer by. */
export function keywordProblems(schema: OutputSchema): string[] {
  const unknown: string[] = [];
  const note = (message: unknown): void =>
    void unknown.push(...(/(?<=unknown keyword: ").*(?="$)/.exec(String(message)) ?? []));
  const linter = new Ajv2020({
    ...options,
    strictSchema: 'log',
    allowMatchingProperties: true,
    validateSchema: false,
    validateFormats: false,
    keywords: ['$anchor', 'example'],
    code: { regExp: linearRegExp },
    logger: { log: note, warn: note, error: note },
  });
  linter.compile(compilable(schema));
  return unknown
    .filter((keyword) => !keyword.startsWith('x-'))
    .map(
      (keyword) => `JSON Schema has no keyword "${keyword}". ${suggest(keyword, Object.keys(linter.RULES.keywords))}`,
    );
}
