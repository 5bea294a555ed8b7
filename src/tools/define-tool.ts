import { z } from 'zod';
import { check } from '../config/check.js';
import { formatPath, Problems } from '../config/problems.js';
import { toolFields, toolName } from '../config/tool-schema.js';
import { ConfigurationError } from '../core/errors.js';
import type { Arguments, Caller, Effect, Tool, ToolContext } from '../core/tool.js';
import { invalidArguments, parseArguments } from './arguments.js';

export interface ToolDefinition<Input extends z.ZodObject> {
  readonly name: string;
  readonly description: string;
  /** Undeclared arguments are refused, unless this is a `z.looseObject`. Its checks must be synchronous. */
  readonly input: Input;
  /** `write` unless stated. */
  readonly effect?: Effect;
  /** Whether a person must approve the call. A function that throws means yes. */
  readonly approval?: boolean | ((args: z.output<Input>, caller: Caller) => boolean);
  /** Such as `10s`. The default is 30s. */
  readonly timeout?: string;
  /** Returns text or JSON data for the model. */
  readonly run: (args: z.output<Input>, context: ToolContext) => unknown;
}

const definitionSchema = z.strictObject({
  ...toolFields,
  name: toolName,
  input: z.instanceof(z.ZodObject, { error: 'Give a z.object({ ... }) of zod 4' }),
  approval: z.union([z.boolean(), z.function()], { error: 'Give true, false or a function' }).optional(),
  run: z.function(),
});

function parametersOf(input: z.ZodObject): Record<string, unknown> {
  try {
    const parameters = z.toJSONSchema(input, {
      io: 'input',
      unrepresentable: ({ zodSchema }) => (zodSchema instanceof z.ZodBigInt ? { type: 'integer' } : 'throw'),
    });
    delete parameters.$schema;
    return { ...parameters };
  } catch (error) {
    throw new ConfigurationError(`${(error as Error).message}. Take text or a number, and transform it`);
  }
}

/** JSON has one kind of integer, so a short one must also pass for `z.bigint()`. */
function widen(value: unknown, [key, ...rest]: readonly PropertyKey[]): unknown {
  if (key === undefined) return Number.isSafeInteger(value) ? BigInt(value as number) : value;
  const container = value as Record<PropertyKey, unknown>;
  if (Object.hasOwn(container, key)) container[key] = widen(container[key], rest);
  return container;
}

function validate(schema: z.ZodObject, args: Arguments): unknown {
  let result = schema.safeParse(args);
  const narrow = result.error?.issues.filter((issue) => issue.code === 'invalid_type' && issue.expected === 'bigint');
  if (narrow?.length) {
    result = schema.safeParse(narrow.reduce<unknown>((copy, { path }) => widen(copy, path), structuredClone(args)));
  }
  if (result.success) return result.data;
  throw invalidArguments(result.error.issues.map(({ path, message }) => `${formatPath(path)} ${message}`.trim()));
}

/** Makes a tool of a function. */
export function defineTool<Input extends z.ZodObject>(definition: ToolDefinition<Input>): Tool {
  const { name, input, approval = false, run } = definition;
  const place = `defineTool("${name}")`;
  const problems = new Problems();
  const options = check(definitionSchema, definition, (path, message) =>
    problems.add(`${place}.${formatPath(path)}`, message),
  );
  const parameters = options && problems.attempt(`${place}.input`, () => parametersOf(input));
  if (!options || !parameters) throw problems.toError();

  const schema = input.def.catchall ? input : input.strict();
  // The journal holds the arguments as JSON, so defaults and transforms are applied where the arguments are used.
  const typed = (args: Arguments): z.output<Input> => validate(schema, args) as z.output<Input>;
  return {
    name,
    description: options.description,
    parameters,
    effect: options.effect ?? 'write',
    timeoutMs: options.timeout,
    target: `function ${name}`,
    checkCaller: () => undefined,
    prepare(text) {
      const args = parseArguments(text);
      typed(args);
      return args;
    },
    needsApproval(args, caller) {
      try {
        return typeof approval === 'boolean' ? approval : (approval(typed(args), caller) as unknown) !== false;
      } catch {
        return true;
      }
    },
    run: async (args, context) => await run(typed(args), context),
  };
}
