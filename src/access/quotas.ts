import type { LimitSettings } from '../config/access-schema.js';
import type { GatewayError } from '../core/errors.js';
import type { Usage } from '../core/usage.js';
import type { Store, Tally } from '../store/store.js';
import { type Account, accountsOf, exceeded, type Meter, type Payer } from './meters.js';

/** How long a total read from the store is relied on, so that a quick run does not read it again at each step. */
const freshMs = 250;
/** A day's counters outlast it, for replicas whose clocks are behind. */
const lingerMs = 3_600_000;
const retry = { attempts: 60, delayMs: 5000 };

/** Rate limits and daily budgets. The counts are in the store, so a new instance with new settings carries on. */
export class Quotas {
  private readonly accountOf: (payer: Payer) => Account | undefined;
  private readonly totals = new Map<string, number>();
  private freshUntil = 0;

  constructor(
    settings: LimitSettings,
    private readonly store: Pick<Store, 'count'>,
  ) {
    this.accountOf = accountsOf(settings);
  }

  /** Counts a message, or says why it cannot start a run. One that is refused counts against nothing. */
  async refusal(payer: Payer): Promise<GatewayError | undefined> {
    const account = this.accountOf(payer);
    if (!account) return undefined;
    const tallies = await this.count(account, account.meters, ({ unit }) => (unit === 'rate' ? 1 : 0), true);
    let longest: GatewayError | undefined;
    for (const [index, meter] of account.meters.entries()) {
      const fullForMs = tallies[index]?.fullForMs;
      if (fullForMs === undefined) continue;
      const error = exceeded(meter, account.dayEnd, fullForMs);
      if ((error.retryAfterMs ?? 0) > (longest?.retryAfterMs ?? -1)) longest = error;
    }
    return longest;
  }

  hasBudget(payer: Payer): boolean {
    return (this.accountOf(payer)?.budgets.length ?? 0) > 0;
  }

  /** Throws when a budget is gone. */
  async check(payer: Payer): Promise<void> {
    const account = this.accountOf(payer);
    if (!account) return;
    const { budgets, dayEnd } = account;
    this.forgetStale();
    // A run outlasts an outage of the store, and cannot get past this one call before it is back.
    if (budgets.some(({ name }) => !this.totals.has(name))) await this.count(account, budgets, () => 0).catch(() => []);
    const spent = budgets.find(({ name, limit }) => (this.totals.get(name) ?? 0) >= limit);
    if (spent) throw exceeded(spent, dayEnd);
  }

  /** Returns at once: the count travels with the run's next commit. */
  spend(payer: Payer, usage: Usage, attempts = retry.attempts): void {
    const account = this.accountOf(payer);
    if (!account?.budgets.length) return;
    const amountOf = ({ unit }: Meter): number =>
      unit === 'daily_cost' ? (usage.cost ?? 0) : usage.inputTokens + usage.outputTokens;
    for (const meter of account.budgets) {
      const total = this.totals.get(meter.name);
      if (total !== undefined) this.totals.set(meter.name, total + amountOf(meter));
    }
    this.count(account, account.budgets, amountOf).catch(() => {
      if (attempts > 1) setTimeout(() => this.spend(payer, usage, attempts - 1), retry.delayMs).unref();
    });
  }

  private async count(
    { group, dayEnd }: Account,
    meters: readonly Meter[],
    amountOf: (meter: Meter) => number,
    withinLimits = false,
  ): Promise<Tally[]> {
    const dayMs = dayEnd + lingerMs - Date.now();
    const counters = meters.map((meter) => ({
      name: meter.name,
      add: amountOf(meter),
      ttlMs: meter.windowMs ?? dayMs,
      limit: withinLimits ? meter.limit : undefined,
    }));
    const tallies = await this.store.count(group, counters);
    this.forgetStale();
    for (const [index, { name, add }] of counters.entries()) {
      this.totals.set(name, Math.max((tallies[index]?.total ?? 0) + add, this.totals.get(name) ?? 0));
    }
    return tallies;
  }

  private forgetStale(): void {
    const now = performance.now();
    if (now < this.freshUntil) return;
    this.totals.clear();
    this.freshUntil = now + freshMs;
  }
}
