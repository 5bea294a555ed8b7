import type { Commit, Selection, Snapshot } from '../store.js';
import { type Database, text } from './database.js';

interface Session {
  readonly id: number;
  readonly version: string;
  readonly logStart: number;
  readonly logLength: number;
}

export function findSession(database: Database, key: string, now: number): Session | undefined {
  const row = database.row('SELECT id, version, log_start, log_length FROM sessions WHERE key = ? AND expires_at > ?', [
    key,
    now,
  ]) as [number, string, number, number] | undefined;
  return row && { id: row[0], version: row[1], logStart: row[2], logLength: row[3] };
}

/** Gives a session's id, and keeps it for at least that long. An absent one gets a row that still reads as absent. */
export function keepSession(database: Database, key: string, ms: number): number {
  const now = Date.now();
  const id = findSession(database, key, now)?.id;
  if (id !== undefined) {
    database.run('UPDATE sessions SET expires_at = max(expires_at, ?) WHERE id = ?', [now + ms, id]);
    return id;
  }
  database.run('DELETE FROM sessions WHERE key = ?', [key]);
  const sql =
    "INSERT INTO sessions (key, version, log_start, log_length, expires_at, record) VALUES (?, '', 0, 0, ?, '')";
  return Number(database.run(sql, [key, now + ms]).lastInsertRowid);
}

export function readEntries(database: Database, session: Session, from: number, to: number): string[] {
  const rows = database.rows(
    'SELECT CAST(entry AS BLOB) FROM log WHERE session = ? AND position >= ? AND position < ? ORDER BY position',
    [session.id, from, to],
  ) as [Buffer][];
  return rows.map(([entry]) => text(entry));
}

export function readSnapshot(database: Database, session: Session | undefined, selection: Selection): Snapshot {
  const { log = false, documents = [] } = selection;
  if (!session?.version) return { version: '', log: [], documents: documents.map(() => undefined) };
  const select = (sql: string, ...values: string[]): string | undefined => {
    const row = database.row(sql, [session.id, ...values]) as [Buffer] | undefined;
    return row && text(row[0]);
  };
  return {
    version: session.version,
    record: select('SELECT CAST(record AS BLOB) FROM sessions WHERE id = ?'),
    log: log ? readEntries(database, session, session.logStart, session.logLength) : [],
    firstEntry: log && session.logStart > 0 ? readEntries(database, session, 0, 1)[0] : undefined,
    documents: documents.map((name) =>
      select('SELECT CAST(text AS BLOB) FROM documents WHERE session = ? AND name = ?', name),
    ),
  };
}

export function extendDocument(database: Database, key: string, name: string, more: string, maxBytes: number): void {
  const session = findSession(database, key, Date.now());
  if (!session?.version) return;
  const whole = (readSnapshot(database, session, { documents: [name] }).documents[0] ?? '') + more;
  if (Buffer.byteLength(whole) > maxBytes) return;
  database.run('REPLACE INTO documents VALUES (?, ?, ?)', [session.id, name, whole]);
}

/** Applies a commit's record, log and documents. */
export function writeSession(database: Database, current: Session | undefined, commit: Commit, now: number): void {
  const { key, record, append = [], documents = [] } = commit;
  const kept = commit.erase || record === undefined ? undefined : current;
  // This also clears away an expired session that has not been purged yet.
  if (!kept) database.run('DELETE FROM sessions WHERE key = ?', [key]);
  if (record === undefined) return;

  const logLength = kept?.logLength ?? 0;
  const { lastInsertRowid } = database.run(
    kept
      ? `UPDATE sessions SET version = ?, log_start = ?, log_length = ?, due_at = ?, expires_at = ?, record = ?
         WHERE id = ?`
      : `INSERT INTO sessions (version, log_start, log_length, due_at, expires_at, record, key)
         VALUES (?, ?, ?, ?, ?, ?, ?)`,
    [
      commit.version,
      commit.logStart ?? kept?.logStart ?? 0,
      logLength + append.length,
      commit.dueAt ?? null,
      now + commit.ttlMs,
      record,
      kept?.id ?? key,
    ],
  );
  const id = kept?.id ?? Number(lastInsertRowid);
  append.forEach((entry, offset) => database.run('INSERT INTO log VALUES (?, ?, ?)', [id, logLength + offset, entry]));
  for (const [name, content] of documents) {
    if (content === null) database.run('DELETE FROM documents WHERE session = ? AND name = ?', [id, name]);
    else database.run('REPLACE INTO documents VALUES (?, ?, ?)', [id, name, content]);
  }
}
