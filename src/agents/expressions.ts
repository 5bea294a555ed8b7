import { type Locator, type Path, type Problems, suggest } from '../config/problems.js';
import type { Callback, ExpressionSource, NodeSettings } from '../config/workflow-schema.js';
import { ConfigurationError, GatewayError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import { importFunction } from '../tools/module-backend.js';
import { nestedMisspellings } from '../tools/nested-fields.js';
import { misspellings } from '../tools/policy.js';

type Evaluate = (variables: object) => unknown;

export interface Expectation {
  /** The nodes that `steps` will hold. */
  readonly steps?: readonly string[];
  /** All the fields that a value can have, by its dotted path. Nothing, where they are not known. */
  readonly fields?: Readonly<Record<string, readonly string[] | undefined>>;
  /** The JSON Schema of the only variable. */
  readonly schema?: object;
  /** `lenient`: a condition that is tried on outputs of many shapes, so one that errs is false. */
  readonly type?: 'boolean' | 'lenient';
}

/** Turns one agent's CEL expressions and module paths into functions, and reports those that are wrong. */
export class Expressions {
  constructor(
    /** Absent: no module is loaded. */
    private readonly directory: string | undefined,
    private readonly locate: Locator,
    private readonly problems: Problems,
  ) {}

  async compile(
    source: ExpressionSource | undefined,
    path: Path,
    variables: readonly string[],
    { steps = [], fields = {}, schema, type }: Expectation = {},
  ): Promise<Evaluate | undefined> {
    if (typeof source !== 'string') return source as Evaluate | undefined;
    const { compileExpression } = await import('../tools/conditions.js');
    const place = this.locate(path);
    const expression = this.problems.attempt(place, () => compileExpression(source, variables));
    for (const name of expression?.fieldsOf('steps').filter((field) => !steps.includes(field)) ?? []) {
      this.problems.add(
        place,
        `It can see only the nodes that come before it by "needs", and "${name}" is none. ${suggest(name, steps)}`,
      );
    }
    for (const [owner, known] of Object.entries(fields)) {
      for (const message of known ? misspellings(owner, expression?.fieldsOf(owner) ?? [], known) : [])
        this.problems.add(place, message);
    }
    for (const message of schema ? nestedMisspellings(expression?.reads ?? [], [schema]) : [])
      this.problems.add(place, message);
    return (values) => {
      try {
        const value = expression?.evaluate(values as Record<string, unknown>);
        if (type && typeof value !== 'boolean') throw new Error('it gave neither true nor false');
        return value;
      } catch (error) {
        if (type === 'lenient') return false;
        throw new GatewayError(
          'workflow_failed',
          `The expression of ${path.join('.')} failed: ${(error as Error).message}.`,
        );
      }
    };
  }

  async mapping(
    source: NodeSettings['input'],
    path: Path,
    variables: readonly string[],
    expectation: Expectation,
  ): Promise<Evaluate | undefined> {
    if (!isObject(source)) return this.compile(source, path, variables, expectation);
    const fields: [string, Evaluate | undefined][] = [];
    for (const [key, field] of Object.entries(source))
      fields.push([key, await this.compile(field, [...path, key], variables, expectation)]);
    return (values) => Object.fromEntries(fields.map(([key, evaluate]) => [key, evaluate?.(values)]));
  }

  /** A function as given, or the default export of a module. */
  async code<Code>(source: string | Callback | undefined, path: Path): Promise<Code | undefined> {
    if (typeof source !== 'string') return source as Code | undefined;
    try {
      return this.directory === undefined ? undefined : ((await importFunction(source, this.directory)) as Code);
    } catch (error) {
      if (!(error instanceof ConfigurationError)) throw error;
      this.problems.add(this.locate(path), error.message);
      return undefined;
    }
  }
}
