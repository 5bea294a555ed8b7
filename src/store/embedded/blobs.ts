import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { randomHex } from '../../core/random.js';
import { blobGraceMs } from '../store.js';
import type { Database } from './database.js';
import { findSession, keepSession } from './sessions.js';

/**
 * Blobs are files, since SQLite would write them on the event loop. A file has its row before it exists, and its name
 * only once it is whole. A row that has lost its session marks a file to remove.
 */
export class Blobs {
  constructor(private readonly database: Database) {}

  async write(key: string, name: string, bytes: Buffer): Promise<void> {
    const { database } = this;
    const file = randomHex(32);
    const needed = await database.write(() => {
      const session = keepSession(database, key, blobGraceMs);
      return !this.fileOf(session, name) && database.run('INSERT INTO blobs VALUES (?, ?, NULL)', [file, session]);
    });
    if (!needed) return;
    await database.withFiles(async (folder) => {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeFile(join(folder, file), bytes, { flush: true, mode: 0o600 });
    });
    const sql = 'UPDATE OR IGNORE blobs SET name = ? WHERE file = ? AND session IS NOT NULL';
    if (await database.write(() => database.run(sql, [name, file]).changes)) return;
    // Another writer was first, or the session was erased meanwhile.
    await this.remove(file);
    return this.write(key, name, bytes);
  }

  async read(key: string, name: string): Promise<Buffer | undefined> {
    const { database } = this;
    const file = await database.read(() => {
      const session = findSession(database, key, Date.now());
      return session && this.fileOf(session.id, name);
    });
    if (!file) return undefined;
    return database.withFiles((folder) =>
      readFile(join(folder, file)).catch((error: unknown) => {
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
        return undefined;
      }),
    );
  }

  /** Removes the files of sessions that are gone. */
  async sweep(): Promise<void> {
    const rows = await this.database.read(() => this.database.rows('SELECT file FROM blobs WHERE session IS NULL', []));
    for (const [file] of rows as [string][]) await this.remove(file);
  }

  private async remove(file: string): Promise<void> {
    await this.database.withFiles((folder) => rm(join(folder, file), { force: true }));
    await this.database.write(() => this.database.run('DELETE FROM blobs WHERE file = ?', [file]));
  }

  private fileOf(session: number, name: string): string | undefined {
    const row = this.database.row('SELECT file FROM blobs WHERE session = ? AND name = ?', [session, name]);
    return (row as [string] | undefined)?.[0];
  }
}
