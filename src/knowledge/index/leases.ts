import type { Sql } from './database.js';
import type { Note } from './index.js';

export async function lease(sql: Sql, name: string, holder: string, leaseMs: number, note: string): Promise<boolean> {
  const taken = await sql.query(
    `INSERT INTO knowledge_leases AS l (name, holder, due_at, note) VALUES ($1, $2, NOW_MS + $3, $4)
     ON CONFLICT (name) DO UPDATE SET holder = $2, due_at = NOW_MS + $3, note = $4
     WHERE l.holder = $2 OR l.due_at <= NOW_MS RETURNING name`,
    name,
    holder,
    Math.ceil(leaseMs),
    note,
  );
  return taken.length > 0;
}

export async function noteOf(sql: Sql, name: string): Promise<Note | undefined> {
  const [row] = await sql.query<{ note: string; left_ms: number }>(
    'SELECT note, due_at - NOW_MS AS left_ms FROM knowledge_leases WHERE name = $1 AND note IS NOT NULL',
    name,
  );
  return row && { text: row.note, held: row.left_ms > 0 };
}
