import type { Counter, Tally } from '../store.js';
import type { Database } from './database.js';

interface Count {
  readonly name: string;
  total: number;
  expiresAt: number;
}

const saveEveryMs = 1000;

/** No other process counts, so counts are kept in memory and saved every second. A crash loses that second's. */
export class Counters {
  private readonly loaded = new Map<string, Count>();
  private readonly unsaved = new Set<Count>();
  private readonly saving = setInterval(() => this.save(), saveEveryMs).unref();

  constructor(private readonly database: Database) {}

  count(group: string, counters: readonly Counter[]): Tally[] {
    const now = Date.now();
    const rows = counters.map((counter) => ({ counter, count: this.load(`${group}:${counter.name}`, now) }));
    const tallies = rows.map(({ counter: { limit = Infinity }, count: { total, expiresAt } }) => ({
      total,
      fullForMs: total >= limit ? expiresAt - now : undefined,
    }));
    if (tallies.some(({ fullForMs }) => fullForMs !== undefined)) return tallies;
    for (const { counter, count } of rows) {
      if (counter.add === 0) continue;
      if (count.total === 0) count.expiresAt = now + counter.ttlMs;
      count.total += counter.add;
      this.unsaved.add(count);
    }
    return tallies;
  }

  close(): void {
    clearInterval(this.saving);
    this.save();
  }

  private load(name: string, now: number): Count {
    let count = this.loaded.get(name);
    if (!count) {
      const sql = 'SELECT total, expires_at FROM counters WHERE name = ?';
      const [total, expiresAt] = (this.database.row(sql, [name]) as [number, number] | undefined) ?? [0, 0];
      this.loaded.set(name, (count = { name, total, expiresAt }));
    }
    if (count.expiresAt <= now) count.total = 0;
    return count;
  }

  /** Also lets go of the counts that have not changed since the last time. */
  private save(): void {
    const { database, loaded, unsaved } = this;
    for (const count of loaded.values()) if (!unsaved.has(count)) loaded.delete(count.name);
    if (unsaved.size === 0) return;
    const counts = [...unsaved];
    unsaved.clear();
    const write = ({ name, expiresAt, total }: Count): unknown =>
      database.run('REPLACE INTO counters VALUES (?, ?, ?)', [name, expiresAt, total]);
    database.write(() => counts.forEach(write)).catch(() => counts.forEach((count) => unsaved.add(count)));
  }
}
