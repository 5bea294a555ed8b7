import type { Counter, Tally } from '../store.js';
import type { Database } from './database.js';

export function count(database: Database, group: string, counters: readonly Counter[]): Tally[] {
  const now = Date.now();
  const rows = counters.map((counter) => {
    const name = `${group}:${counter.name}`;
    const sql = 'SELECT total, expires_at FROM counters WHERE name = ? AND expires_at > ?';
    const row = database.row(sql, [name, now]) as [number, number] | undefined;
    const [total, expiresAt] = row ?? [0, now + counter.ttlMs];
    return { name, add: counter.add, total, expiresAt, full: total >= (counter.limit ?? Infinity) };
  });
  for (const { name, add, total, expiresAt } of rows.some(({ full }) => full) ? [] : rows) {
    if (add === 0) continue;
    if (total > 0) database.run('UPDATE counters SET total = ? WHERE name = ?', [total + add, name]);
    else database.run('REPLACE INTO counters VALUES (?, ?, ?)', [name, expiresAt, add]);
  }
  return rows.map(({ total, expiresAt, full }) => ({ total, fullForMs: full ? expiresAt - now : undefined }));
}
