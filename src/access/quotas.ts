import type { LimitSettings } from '../config/access-schema.js';
import type { GatewayError } from '../core/errors.js';
import type { Usage } from '../core/usage.js';
import type { Store } from '../store/store.js';
import { type Account, accountsOf, exceeded, type Meter, type Payer } from './meters.js';
import { Spending } from './spending.js';

/** A day's counters outlast it, for replicas whose clocks are behind. */
const lingerMs = 3_600_000;

/** Rate limits and daily budgets. The counts are in the store, so a new instance with new settings carries on. */
export class Quotas {
  private readonly accountOf: (payer: Payer) => Account | undefined;
  private readonly spending: Spending;

  constructor(
    settings: LimitSettings,
    private readonly store: Pick<Store, 'count'>,
  ) {
    this.accountOf = accountsOf(settings);
    this.spending = new Spending(store);
  }

  /** Counts a message, or says why it cannot start a run. One that is refused counts against nothing. */
  async refusal(payer: Payer): Promise<GatewayError | undefined> {
    const account = this.accountOf(payer);
    return account && this.consult(account, account.meters);
  }

  hasBudget(payer: Payer): boolean {
    return (this.accountOf(payer)?.budgets.length ?? 0) > 0;
  }

  /** Throws when a budget is gone. */
  async check(payer: Payer): Promise<void> {
    const account = this.accountOf(payer);
    if (!account) return;
    const { budgets, dayEnd } = account;
    // A run outlasts an outage of the store, and cannot get past this one call before it is back.
    if (!budgets.every(({ name }) => this.spending.isFresh(name)))
      await this.consult(account, budgets).catch(() => undefined);
    const spent = this.spent(account);
    if (spent) throw exceeded(spent, dayEnd);
  }

  spend(payer: Payer, { inputTokens, outputTokens, cost = 0 }: Usage): void {
    const account = this.accountOf(payer);
    if (!account) return;
    const ttlMs = account.dayEnd + lingerMs - Date.now();
    for (const { name, unit } of account.budgets) {
      this.spending.add(account.group, { name, add: unit === 'daily_cost' ? cost : inputTokens + outputTokens, ttlMs });
    }
    // Other replicas learn at once that a budget is gone.
    if (this.spent(account)) void this.spending.flush();
  }

  /** Sends the usage that is still waiting. Call it before the store closes. */
  close(): Promise<void> {
    return this.spending.close();
  }

  private spent({ group, budgets }: Account): Meter | undefined {
    return budgets.find(({ name, limit }) => this.spending.total(group, name) >= limit);
  }

  /** Reads the budgets, and adds one to each rate unless a limit is reached. Gives the refusal that lasts longest. */
  private async consult({ group, dayEnd }: Account, meters: readonly Meter[]): Promise<GatewayError | undefined> {
    const counters = meters.map(({ name, unit, limit, windowMs = 1 }) => ({
      name,
      add: unit === 'rate' ? 1 : 0,
      ttlMs: windowMs,
      limit: limit - this.spending.owed(group, name),
    }));
    const tallies = await this.store.count(group, counters);
    const refusals: GatewayError[] = [];
    for (const [index, meter] of meters.entries()) {
      const { total = 0, fullForMs } = tallies[index] ?? {};
      if (meter.unit !== 'rate') this.spending.note(meter.name, total);
      if (fullForMs !== undefined) refusals.push(exceeded(meter, dayEnd, fullForMs));
    }
    return refusals.sort((a, b) => (b.retryAfterMs ?? 0) - (a.retryAfterMs ?? 0))[0];
  }
}
