import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Allowance, LimitSettings } from '../config/access-schema.js';
import { GatewayError } from '../core/errors.js';
import { dayEnds } from './day.js';
import type { Viewer } from './principal.js';

export type Payer = Pick<Viewer, 'tenant' | 'userId'>;

/** One limit of one tenant or user. */
export interface Meter {
  /** Of its counter in the store. */
  readonly name: string;
  readonly whose: 'tenant' | 'user';
  readonly unit: 'rate' | 'daily_tokens' | 'daily_cost';
  readonly limit: number;
  /** Of a rate. It opens with its first request. */
  readonly windowMs?: number;
}

/** All that limits a caller today. Its counters are one group, so that one command reads and changes them. */
export interface Account {
  readonly group: string;
  readonly meters: readonly Meter[];
  readonly budgets: readonly Meter[];
  readonly dayEnd: number;
}

const digestOf = (text: string): string => hash('sha256', text).slice(0, 24);

/** Finds a caller's account, or nothing when no limit applies. */
export function accountsOf(settings: LimitSettings): (payer: Payer) => Account | undefined {
  const overrides = new Map(Object.entries(settings.tenants));
  if (!settings.per_tenant && !settings.per_user && overrides.size === 0) return () => undefined;
  const endOfDay = dayEnds(settings.time_zone);
  const accounts = new LRUCache<string, Account>({ max: 10_000 });

  function open({ tenant, userId }: Payer, dayEnd: number): Account {
    const own = overrides.get(tenant);
    const group = digestOf(tenant);
    const meters = metersOf('tenant', group, { ...settings.per_tenant, ...own?.per_tenant }, dayEnd);
    if (userId !== undefined) {
      const user = digestOf(JSON.stringify([tenant, userId]));
      meters.push(...metersOf('user', user, { ...settings.per_user, ...own?.per_user }, dayEnd));
    }
    return { group, meters, budgets: meters.filter(({ unit }) => unit !== 'rate'), dayEnd };
  }

  return (payer) => {
    const key = `${payer.tenant.length} ${payer.tenant}${payer.userId ?? ''}`;
    const dayEnd = endOfDay(Date.now());
    let account = accounts.get(key);
    if (account?.dayEnd !== dayEnd) accounts.set(key, (account = open(payer, dayEnd)));
    return account.meters.length > 0 ? account : undefined;
  };
}

function metersOf(whose: Meter['whose'], id: string, allowance: Allowance, dayEnd: number): Meter[] {
  const meters: Meter[] = [];
  const { rate } = allowance;
  if (typeof rate === 'object') meters.push({ name: `${id}:rate:${rate.windowMs}`, whose, unit: 'rate', ...rate });
  for (const unit of ['daily_tokens', 'daily_cost'] as const) {
    const limit = allowance[unit];
    if (typeof limit === 'number') meters.push({ name: `${id}:${unit}:${dayEnd}`, whose, unit, limit });
  }
  return meters;
}

export function exceeded({ whose, unit, limit, windowMs = 0 }: Meter, dayEnd: number, fullForMs = 0): GatewayError {
  if (unit === 'rate') {
    const message = `This ${whose} has sent its ${limit} messages for ${windowMs / 1000}s. Wait for Retry-After.`;
    return new GatewayError('rate_limited', message, { retryAfterMs: fullForMs });
  }
  const message =
    `This ${whose} has used up its ${unit} budget of ${limit}. ` +
    `Send the same request again after ${new Date(dayEnd).toISOString()}.`;
  return new GatewayError('budget_exhausted', message, { retryAfterMs: dayEnd - Date.now() });
}
