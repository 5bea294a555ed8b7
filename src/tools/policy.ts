import { defaultTimeoutMs, type PolicySettings } from '../config/tool-schema.js';
import type { Effect } from '../core/tool.js';
import { callerValue, type CallerValue } from './caller-values.js';
import type { Condition } from './conditions.js';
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
  readonly errorWhen?: Condition;
}

async function condition(source: string, variables: string[], place: Place): Promise<Condition | undefined> {
  const { compileCondition } = await import('./conditions.js');
  return place.attempt(() => compileCondition(source, variables));
}

/** What the settings leave out comes from `inherited`. */
export async function compilePolicy(
  tool: string,
  settings: PolicySettings,
  place: Place,
  inherited?: Policy,
): Promise<Policy> {
  const { description, effect, timeout, bind = {}, approval, error_when: errorWhen } = settings;
  return {
    description,
    effect: effect ?? inherited?.effect,
    timeoutMs: timeout ?? inherited?.timeoutMs ?? defaultTimeoutMs,
    bound: Object.entries(bind).flatMap(([argument, source]) => {
      const read = place.at('bind', argument).attempt(() => callerValue(source, tool));
      return read ? [[argument, read] as const] : [];
    }),
    approval:
      typeof approval === 'string'
        ? ((await condition(approval, ['args', 'caller'], place.at('approval'))) ?? true)
        : (approval ?? inherited?.approval ?? false),
    errorWhen: errorWhen
      ? await condition(errorWhen, ['result', 'status', 'args'], place.at('error_when'))
      : inherited?.errorWhen,
  };
}
