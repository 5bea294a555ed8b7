import { suggest } from '../config/problems.js';
import { defaultTimeoutMs, type PolicySettings } from '../config/tool-schema.js';
import type { Effect } from '../core/tool.js';
import { callerFieldNames, callerValue, type CallerValue } from './caller-values.js';
import type { Condition } from './conditions.js';
import { nestedMisspellings, type Read } from './nested-fields.js';
import type { Place } from './place.js';

export type Bind = readonly [name: string, read: CallerValue];

/** The settings that every kind of configured tool takes, compiled. */
export interface Policy {
  readonly description?: string;
  readonly effect?: Effect;
  readonly timeoutMs: number;
  /** Its own, without the inherited ones. */
  readonly bound: readonly Bind[];
  readonly approval: boolean | Condition;
  /** What its own `approval` reads of the arguments. */
  readonly approvalPaths: readonly Read[];
  readonly errorWhen?: Condition;
}

/** Under `has()`, a misspelt field is merely absent, and the calls that the condition was meant to hold go through. */
export function misspellings(variable: string, read: readonly string[], known: readonly string[]): string[] {
  return [...new Set(read)]
    .filter((name) => !known.includes(name))
    .map((name) => `There is no ${variable}.${name}. ${suggest(name, known)}`);
}

/** What `approval` reads that none of the schemas has. Without `names`, the tool takes arguments of any name. */
export function approvalMistakes(
  { approvalPaths }: Policy,
  names: readonly string[] | undefined,
  schemas: readonly object[],
): string[] {
  const read = approvalPaths.flatMap(([, name, ...deeper]) => (name && !deeper.length ? name : []));
  return [...(names ? misspellings('args', read, names) : []), ...nestedMisspellings(approvalPaths, schemas, 2)];
}

async function condition(
  source: string,
  variables: string[],
  place: Place,
): Promise<{ holds: Condition; paths: Read[] } | undefined> {
  const { compileExpression, conditionOf } = await import('./conditions.js');
  const expression = place.attempt(() => compileExpression(source, variables));
  if (!expression) return undefined;
  for (const message of misspellings('caller', expression.fieldsOf('caller'), callerFieldNames)) place.report(message);
  const paths = expression.reads.filter(([variable]) => variable === 'args');
  return { holds: conditionOf(expression), paths };
}

/** What the settings leave out comes from `inherited`. */
export async function compilePolicy(
  tool: string,
  settings: PolicySettings,
  place: Place,
  inherited?: Policy,
): Promise<Policy> {
  const { description, effect, timeout, bind = {}, approval, error_when: errorWhen } = settings;
  const rule =
    typeof approval === 'string' ? await condition(approval, ['args', 'caller'], place.at('approval')) : undefined;
  return {
    description,
    effect: effect ?? inherited?.effect,
    timeoutMs: timeout ?? inherited?.timeoutMs ?? defaultTimeoutMs,
    bound: Object.entries(bind).flatMap(([argument, source]) => {
      const read = place.at('bind', argument).attempt(() => callerValue(source, tool));
      return read ? [[argument, read] as const] : [];
    }),
    approval: typeof approval === 'string' ? (rule?.holds ?? true) : (approval ?? inherited?.approval ?? false),
    approvalPaths: rule?.paths ?? [],
    errorWhen: errorWhen
      ? (await condition(errorWhen, ['result', 'status', 'args'], place.at('error_when')))?.holds
      : inherited?.errorWhen,
  };
}
