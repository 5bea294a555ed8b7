import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'libsql';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { type Database, migrate, type Sql, unavailable, type Value } from './database.js';

const types = { serial: 'INTEGER PRIMARY KEY AUTOINCREMENT', bytes: 'blob', vector: 'blob', name: 'text' };

const translate = (text: string): string =>
  text
    .replace(/\$(\d+)/g, '?$1')
    .replace(/= ANY\((\?\d+)\)/g, 'IN (SELECT value FROM json_each($1))')
    .replace(/(\w+) <=> (\?\d+)/, 'vector_distance_cos($1, $2)')
    .replace(' FOR UPDATE', '')
    .replaceAll('NOW_MS', "CAST(unixepoch('subsec') * 1000 AS integer)");

function bind(value: Value): unknown {
  if (value instanceof Float32Array) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  return Array.isArray(value) ? JSON.stringify(value) : value;
}

function withBuffers(row: Record<string, unknown>): unknown {
  for (const [name, value] of Object.entries(row)) if (value instanceof ArrayBuffer) row[name] = Buffer.from(value);
  return row;
}

export class SqliteDatabase implements Database {
  private readonly statements = new LRUCache<string, Sqlite.Statement>({ max: 200 });
  private readonly inTurn = pLimit(1);
  private connection?: Sqlite.Database;

  private readonly sql: Sql = {
    query: <Row>(text: string, ...values: Value[]) => Promise.resolve(this.run(text, values) as Row[]),
    insert: (table, rows) => {
      const columns = Object.keys(rows[0] ?? {});
      const text = `INSERT INTO ${table} (${columns.join()}) VALUES (${columns.map(() => '?').join()})`;
      for (const row of rows) this.run(text, Object.values(row));
      return Promise.resolve();
    },
  };

  constructor(private readonly file: string) {}

  read<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.inTurn(() => this.transaction('BEGIN', work));
  }

  write<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.inTurn(() => this.transaction('BEGIN IMMEDIATE', work));
  }

  prepare(): Promise<void> {
    return this.write((sql) => migrate(sql, types));
  }

  async scrub(): Promise<void> {
    await this.inTurn(() => this.run('PRAGMA wal_checkpoint(TRUNCATE)'));
  }

  async close(): Promise<void> {
    await this.inTurn(() => this.connection?.close());
  }

  private async transaction<T>(begin: string, work: (sql: Sql) => Promise<T>): Promise<T> {
    try {
      this.run(begin);
      const result = await work(this.sql);
      this.run('COMMIT');
      return result;
    } finally {
      if (this.connection?.inTransaction) this.run('ROLLBACK');
    }
  }

  private run(text: string, values: Value[] = []): unknown[] {
    try {
      const statement = this.statements.get(text) ?? (this.connection ??= this.open()).prepare(translate(text));
      this.statements.set(text, statement);
      if (/^(SELECT|PRAGMA)|RETURNING/.test(text)) {
        return (statement.all(values.map(bind)) as Record<string, unknown>[]).map(withBuffers);
      }
      statement.run(values.map(bind));
      return [];
    } catch (error) {
      // libsql leaves a statement that failed unfit for another run.
      this.statements.delete(text);
      throw unavailable(error);
    }
  }

  private open(): Sqlite.Database {
    mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
    const connection = new Sqlite(this.file);
    connection.exec(`
      PRAGMA busy_timeout = 10000;
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      PRAGMA journal_size_limit = ${64 * 2 ** 20};
      PRAGMA secure_delete = ON;
      PRAGMA cache_size = -16000;
    `);
    return connection;
  }
}
