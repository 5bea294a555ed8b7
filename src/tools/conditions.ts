import {
  celEnv,
  celFunc,
  type CelInput,
  CelScalar,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  parse,
  plan,
} from '@bufbuild/cel';
import { suggest } from '../config/problems.js';
import { byIdentity } from '../core/by-identity.js';
import { ConfigurationError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import type { Read } from './nested-fields.js';

type Expr = ReturnType<typeof parse>['expr'] & object;

/** `undefined` when the expression errs or gives something other than true or false. */
export type Condition = (variables: Record<string, unknown>) => boolean | undefined;

const arithmetic: Readonly<Record<string, (left: number, right: number) => number>> = {
  '_+_': (left, right) => left + right,
  '_-_': (left, right) => left - right,
  '_*_': (left, right) => left * right,
  '_/_': (left, right) => left / right,
};

// JSON numbers are doubles to CEL, which compares those with integers but would not compute `args.amount * 2`.
const { DOUBLE, INT } = CelScalar;
const environment = celEnv({
  funcs: Object.entries(arithmetic).flatMap(([name, compute]) => [
    celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => compute(left, Number(right))),
    celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => compute(Number(left), right)),
  ]),
});

const typeNames = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];

/** As maps, so that no key of the data (`constructor`, `$typeName`) means anything to the evaluator. */
function toInput(value: unknown): CelInput {
  if (Array.isArray(value)) return value.map(toInput);
  if (!isObject(value)) return (value ?? null) as CelInput;
  const present = Object.entries(value).filter(([, item]) => item !== undefined);
  return new Map(present.map(([key, item]) => [key, toInput(item)]));
}

/** A fan-out evaluates one expression for each item, on the same earlier outputs. It freezes them to say so. */
const toInputOnce = byIdentity((value: Record<string, unknown>) => toInput(value));
const variableOf = (value: unknown): CelInput =>
  isObject(value) && Object.isFrozen(value) ? toInputOnce(value) : toInput(value);

const isWord = (name: string): boolean => /^[a-z]/i.test(name);
const functionNames = [...new Set(Array.from(environment.funcs, ({ name }) => name))].filter(isWord);

/** CEL would find an unknown name only when the expression runs. */
function checkNames(node: unknown, known: readonly string[]): void {
  if (typeof node !== 'object' || node === null) return;
  const { $typeName, name, function: called = '', iterVar, accuVar } = node as Record<string, string | undefined>;
  if ($typeName === 'cel.expr.Expr.Ident' && name && !known.includes(name) && !typeNames.includes(name)) {
    throw new ConfigurationError(`The condition cannot see "${name}". ${suggest(name, known)}`);
  }
  if (isWord(called) && !functionNames.includes(called)) {
    throw new ConfigurationError(`CEL has no function "${called}". ${suggest(called, functionNames)}`);
  }
  const visible = iterVar && accuVar ? [...known, iterVar, accuVar] : known;
  for (const child of Object.values(node)) checkNames(child, visible);
}

function parseCondition(source: string): ReturnType<typeof parse> {
  try {
    return parse(source);
  } catch (error) {
    const reason = (error as Error).message.replace('<input>:', 'at ');
    throw new ConfigurationError(`Not a valid CEL expression (${reason}). An example: args.amount > 500`);
  }
}

function fromResult(value: unknown): unknown {
  if (isCelList(value)) return Array.from(value, fromResult);
  if (isCelMap(value))
    return Object.fromEntries(Array.from(value, ([key, item]) => [String(fromResult(key)), fromResult(item)]));
  const whole = isCelUint(value) ? value.value : value;
  return typeof whole === 'bigint' && Number.isSafeInteger(Number(whole)) ? Number(whole) : whole;
}

type Aliases = ReadonlyMap<string, Read | undefined>;

/** Of `steps.a.content` or `steps['a'].content`, the names `steps`, `a` and `content`. */
function pathOf({ exprKind: kind }: Partial<Expr> = {}, aliases: Aliases = new Map()): Read | undefined {
  if (kind?.case === 'identExpr')
    return aliases.has(kind.value.name) ? aliases.get(kind.value.name) : [kind.value.name];
  if (kind?.case === 'selectExpr') return pathOf(kind.value.operand, aliases)?.concat(kind.value.field);
  if (kind?.case !== 'callExpr' || kind.value.function !== '_[_]') return undefined;
  const key = kind.value.args[1]?.exprKind;
  const constant = key?.case === 'constExpr' ? key.value.constantKind : undefined;
  return pathOf(kind.value.args[0], aliases)?.concat(constant?.case === 'stringValue' ? constant.value : null);
}

/** Every path and each of its beginnings. In `list.exists(one, one.price > 0)`, `one` is an item of `list`. */
function readsOf(node: unknown, aliases: Aliases): Read[] {
  if (typeof node !== 'object' || node === null) return [];
  const { iterVar, iterRange } = node as { iterVar?: string; iterRange?: Expr };
  const inner = iterVar ? new Map(aliases).set(iterVar, pathOf(iterRange, aliases)?.concat(null)) : aliases;
  const below = Object.values(node).flatMap((child) => readsOf(child, child === iterRange ? aliases : inner));
  const path = pathOf(node, aliases);
  return path ? [path, ...below] : below;
}

export interface Expression {
  /** Gives JSON data, or throws an `Error` that says why it cannot. */
  evaluate(variables: Record<string, unknown>): unknown;
  readonly reads: readonly Read[];
  /** The names that follow `owner`, which is a variable or a dotted path from one. */
  fieldsOf(owner: string): string[];
}

/** Import this module on first use: CEL takes about 18 MB. */
export function compileExpression(source: string, variableNames: readonly string[]): Expression {
  const parsed = parseCondition(source);
  checkNames(parsed.expr, variableNames);
  const run = plan(environment, parsed);
  const reads = readsOf(parsed.expr, new Map());
  return {
    evaluate(variables) {
      const result = run(Object.fromEntries(variableNames.map((name) => [name, variableOf(variables[name])])));
      if (isCelError(result)) throw result;
      return fromResult(result);
    },
    reads,
    fieldsOf: (owner) => reads.flatMap((path) => (path.slice(0, -1).join('.') === owner ? (path.at(-1) ?? []) : [])),
  };
}

export function conditionOf(expression: Expression): Condition {
  return (variables) => {
    try {
      const result = expression.evaluate(variables);
      return typeof result === 'boolean' ? result : undefined;
    } catch {
      return undefined;
    }
  };
}
