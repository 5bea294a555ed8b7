import { open } from 'node:fs/promises';
import { setImmediate as nextTick } from 'node:timers/promises';
import type Sqlite from 'libsql';
import { type Outages, storeUnavailable } from '../outages.js';
import { type Files, openFiles } from './files.js';

type Value = string | number | null;

interface Write {
  readonly work: () => unknown;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: Error) => void;
}

/**
 * SQLite with cached statements and one transaction for the writes of a tick. Rows are arrays.
 * libsql cuts a text at its first NUL, so queries select users' text `AS BLOB`.
 */
export class Database {
  private readonly files: Files;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private writes: Write[] = [];
  private closed = false;
  private emptying?: Promise<boolean>;

  constructor(
    directory: string,
    private readonly outages: Outages,
  ) {
    this.files = openFiles(directory);
  }

  run(sql: string, values: Value[] = []): Sqlite.RunResult {
    return this.statement(sql).run(values);
  }

  row(sql: string, values: Value[]): unknown {
    return this.statement(sql).get(values);
  }

  rows(sql: string, values: Value[]): unknown[] {
    return this.statement(sql).all(values);
  }

  read<T>(work: () => T): Promise<T> {
    if (this.closed) return refuse();
    try {
      const result = work();
      this.outages.succeeded();
      return Promise.resolve(result);
    } catch (error) {
      return Promise.reject(this.outages.failed(error));
    }
  }

  /** Resolves once the work is committed, which a killed process cannot undo. */
  write<T>(work: () => T): Promise<T> {
    if (this.closed) return refuse();
    if (this.writes.length === 0) setImmediate(() => this.flush());
    return new Promise((resolve, reject) => this.writes.push({ work, resolve: resolve as Write['resolve'], reject }));
  }

  /** Makes what is committed survive a power cut. SQLite's own fsync would stall the event loop. */
  async sync(): Promise<void> {
    try {
      const file = await open(this.files.writeAheadLog, 'r+');
      await file.datasync().finally(() => file.close());
    } catch (error) {
      // Closing has moved the log into the database, and synced that.
      if (!this.closed) throw this.outages.failed(error);
    }
  }

  /** Empties the write-ahead log, once for all who ask in a tick. False when a reader, such as a backup, still needs it. */
  emptyLog(): Promise<boolean> {
    return (this.emptying ??= nextTick().then(() => {
      this.emptying = undefined;
      return this.read(() => {
        const [[busy]] = this.files.connection.prepare('PRAGMA store.wal_checkpoint(TRUNCATE)').raw().all([]) as [
          [number],
        ];
        return busy === 0;
      });
    }));
  }

  /** Works on the folder of the blobs. A failure there is an outage like any other. */
  withFiles<T>(work: (folder: string) => Promise<T>): Promise<T> {
    return work(this.files.blobFolder).catch((error: unknown) => Promise.reject(this.outages.failed(error)));
  }

  close(): void {
    if (this.closed) return;
    this.flush();
    this.closed = true;
    this.files.close();
  }

  private flush(): void {
    const { writes } = this;
    if (writes.length === 0) return;
    this.writes = [];
    try {
      this.run('BEGIN');
      const results = writes.map(({ work }) => work());
      this.run('COMMIT');
      this.outages.succeeded();
      writes.forEach(({ resolve }, position) => resolve(results[position]));
    } catch (error) {
      const failure = this.outages.failed(error);
      for (const { reject } of writes) reject(failure);
      // libsql leaves a statement that failed unfit for another run.
      this.statements.clear();
      if (this.files.connection.inTransaction) this.run('ROLLBACK');
    }
  }

  private statement(sql: string): Sqlite.Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.files.connection.prepare(sql);
      if (sql.startsWith('SELECT')) statement.raw();
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

function refuse(): Promise<never> {
  return Promise.reject(storeUnavailable(new Error('The store is closed.')));
}

/** Reads a column selected `AS BLOB`, which libsql gives as either type. */
export function text(blob: Buffer | ArrayBuffer): string {
  return (Buffer.isBuffer(blob) ? blob : Buffer.from(blob)).toString();
}
