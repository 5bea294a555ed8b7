import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import Sqlite from 'libsql';
import { ConfigurationError } from '../../core/errors.js';
import { additions, schema, schemaVersion } from './schema.js';

export interface Files {
  readonly connection: Sqlite.Database;
  readonly writeAheadLog: string;
  readonly blobFolder: string;
  close(): void;
}

/** Opens the store in a directory for this process alone, and creates it if need be. */
export function openFiles(directory: string): Files {
  const path = resolve(directory);
  // libsql keeps a connection open until its statements are garbage. An attached file, though, closes on DETACH.
  const connection = new Sqlite(':memory:');
  const attached: string[] = [];
  const attach = (name: string, file: string): void => {
    connection.prepare(`ATTACH ? AS ${name}`).run([join(path, file)]);
    attached.unshift(name);
  };
  const close = (): void => {
    if (connection.inTransaction) connection.exec('ROLLBACK');
    for (const name of attached) connection.exec(`DETACH ${name}`);
    connection.close();
  };

  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // The system drops this lock when the process dies. It is on a file of its own so that backups can read the data.
    attach('lock', 'store.lock');
    connection.exec(
      'PRAGMA lock.locking_mode = EXCLUSIVE; PRAGMA lock.journal_mode = OFF; PRAGMA lock.user_version = 1',
    );
    attach('store', 'store.db');
    prepare(connection, path);
    return { connection, writeAheadLog: join(path, 'store.db-wal'), blobFolder: join(path, 'media'), close };
  } catch (error) {
    close();
    throw explain(error, path);
  }
}

function prepare(connection: Sqlite.Database, path: string): void {
  const [version] = connection.prepare('PRAGMA store.user_version').raw().get([]) as [number];
  if (version > schemaVersion) {
    throw new ConfigurationError(
      `The store in ${path} was written by a newer gateway (schema ${version}; this one reads ${schemaVersion}). ` +
        'Upgrade the gateway, or set DATA_DIR to another directory.',
    );
  }
  // Every write zeroes what it frees, or an erasure would miss the earlier versions of its rows.
  connection.exec(`
    PRAGMA store.journal_mode = WAL;
    PRAGMA store.synchronous = NORMAL;
    PRAGMA store.journal_size_limit = ${64 * 1024 * 1024};
    PRAGMA store.secure_delete = ON;
    PRAGMA foreign_keys = ON;
  `);
  // Writing the version again proves at start-up that the file takes writes.
  connection.exec(version === 0 ? `BEGIN; ${schema} COMMIT` : `PRAGMA store.user_version = ${version}`);
  connection.exec(additions);
}

function explain(error: unknown, path: string): ConfigurationError {
  if (error instanceof ConfigurationError) return error;
  const { code, message } = error as NodeJS.ErrnoException;
  return new ConfigurationError(
    code === 'SQLITE_BUSY'
      ? `Another process is using the store in ${path}. Stop it, set DATA_DIR to another directory, ` +
          'or set REDIS_URL to run several gateways together.'
      : `Cannot open the store in ${path} (${message}). Set DATA_DIR to a directory that this user can write to.`,
    { cause: error },
  );
}
