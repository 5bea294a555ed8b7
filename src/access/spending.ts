import { LRUCache } from 'lru-cache';
import type { Counter, Store } from '../store/store.js';

/** How long a total read from the store is relied on, so that a quick run does not read it again at each step. */
const freshMs = 250;
const flushMs = 100;
const countersPerCommand = 500;

/** What this replica knows of budgets' totals, and what it has yet to add to them. One command carries many calls' usage. */
export class Spending {
  private readonly readings = new LRUCache<string, { total: number; at: number }>({ max: 20_000 });
  /** By group, then by name. */
  private readonly unsent = new Map<string, Map<string, Counter>>();
  private timer?: NodeJS.Timeout;
  private closed = false;

  constructor(private readonly store: Pick<Store, 'count'>) {}

  owed(group: string, name: string): number {
    return this.unsent.get(group)?.get(name)?.add ?? 0;
  }

  total(group: string, name: string): number {
    return (this.readings.peek(name)?.total ?? 0) + this.owed(group, name);
  }

  isFresh(name: string): boolean {
    return performance.now() - (this.readings.peek(name)?.at ?? -Infinity) < freshMs;
  }

  note(name: string, total: number): void {
    const reading = this.readings.get(name);
    if (reading) [reading.total, reading.at] = [total, performance.now()];
    else this.readings.set(name, { total, at: performance.now() });
  }

  add(group: string, { name, add, ttlMs }: Counter): void {
    let counters = this.unsent.get(group);
    if (!counters) this.unsent.set(group, (counters = new Map<string, Counter>()));
    counters.set(name, { name, add: add + (counters.get(name)?.add ?? 0), ttlMs });
    this.timer ??= setTimeout(() => void this.flush(), flushMs).unref();
  }

  /** Never rejects: what the store does not take is sent again. */
  async flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const sending: Promise<void>[] = [];
    for (const [group, byName] of this.unsent) {
      const counters = [...byName.values()];
      while (counters.length > 0) sending.push(this.send(group, counters.splice(0, countersPerCommand)));
    }
    this.unsent.clear();
    await Promise.all(sending);
  }

  close(): Promise<void> {
    this.closed = true;
    return this.flush();
  }

  private send(group: string, counters: readonly Counter[]): Promise<void> {
    this.shift(counters, 1);
    return this.store.count(group, counters).then(
      (tallies) => counters.forEach(({ name, add }, index) => this.note(name, (tallies[index]?.total ?? 0) + add)),
      () => {
        this.shift(counters, -1);
        if (!this.closed) for (const counter of counters) this.add(group, counter);
      },
    );
  }

  /** An amount that is on its way counts as part of the reading. */
  private shift(counters: readonly Counter[], sign: 1 | -1): void {
    for (const { name, add } of counters) {
      const reading = this.readings.peek(name);
      if (reading) reading.total += sign * add;
    }
  }
}
