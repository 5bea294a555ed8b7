import { parseJson } from '../core/json.js';
import type { Arguments, Caller, Effect, Tool } from '../core/tool.js';
import { invalidArguments, parseArguments } from './arguments.js';
import type { Backend, BackendReply } from './backend.js';
import { callerFields, type CallerValue, stem } from './caller-values.js';
import type { Condition } from './conditions.js';
import { ObservedFailure } from './failures.js';
import type { Parameters } from './parameters.js';
import { excerpt, resultText } from './result-text.js';

export interface ToolParts {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
  readonly timeoutMs: number;
  readonly parameters: Parameters;
  readonly bound: readonly (readonly [string, CallerValue])[];
  /** Adds the bound values that lie inside other arguments. Throws a `ToolError`. */
  readonly bindNested?: (args: Arguments, caller: Caller) => void;
  readonly approval: boolean | Condition;
  readonly errorWhen?: Condition;
  readonly backend: Backend;
}

function asData(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

function checkReply(errorWhen: Condition, { value, data = value, status }: BackendReply, args: Arguments): void {
  if (status === 204) return;
  const text = resultText(value);
  const isError = errorWhen({
    result:
      data === undefined || data === null || data === '' ? null : asData(data === value ? text : resultText(data)),
    status,
    args,
  });
  if (isError === false) return;
  if (isError) throw new ObservedFailure(`The tool reported an error: ${excerpt(text)}`);
  throw new ObservedFailure(`The tool's reply does not say whether it succeeded: ${excerpt(text)}`, {
    outcomeUnknown: true,
    cause: new Error('error_when gave neither true nor false. Guard fields that may be absent with has()'),
  });
}

/** A tool that is described as data: a JSON Schema, bound arguments and conditions, around a backend. */
export function configuredTool(parts: ToolParts): Tool {
  const { parameters, bound, bindNested, approval, errorWhen, backend, ...spec } = parts;
  // An open schema must not let another spelling of a bound argument by.
  const boundStems = bound.map(([name]) => stem(name));
  const isBound = (name: string): boolean => !parameters.names.includes(name) && boundStems.includes(stem(name));
  const boundArguments = (caller: Caller): Arguments =>
    Object.fromEntries(bound.map(([name, read]) => [name, read(caller)]));

  return {
    ...spec,
    parameters: parameters.schema,
    target: backend.target,
    checkCaller(caller) {
      boundArguments(caller);
      backend.checkCaller?.(caller);
    },
    prepare(text, caller) {
      const given = parseArguments(text);
      parameters.validate(given);
      const rival = Object.keys(given).find(isBound);
      if (rival) throw invalidArguments([`${rival} is not a parameter of this tool`]);
      bindNested?.(given, caller);
      const args = { ...given, ...boundArguments(caller) };
      backend.checkArguments?.(args);
      return args;
    },
    needsApproval: (args, caller) =>
      typeof approval === 'boolean' ? approval : (approval({ args, caller: callerFields(caller) }) ?? true),
    async run(args, context) {
      const reply = await backend.call(args, context);
      if (errorWhen && !reply.isFile) checkReply(errorWhen, reply, args);
      return reply.value;
    },
  };
}
