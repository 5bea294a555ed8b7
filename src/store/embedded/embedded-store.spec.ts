import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open as openFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import Sqlite from 'libsql';
import { commitOf, hour, newKey, recordingLogger, storeContract } from '../../../test/support/store-contract.js';
import { openStore } from '../open.js';
import { Outages } from '../outages.js';
import { taskTtlMs } from '../store.js';
import { Database } from './database.js';
import { EmbeddedStore } from './embedded-store.js';

let directory: string;
const open = (at = directory) => openStore({ kind: 'embedded', directory: at }, recordingLogger());
const refusal = (text: string) => ({ name: 'ConfigurationError', message: expect.stringContaining(text) });

beforeEach(() => void (directory = mkdtempSync(join(tmpdir(), "gateway's store "))));
afterEach(() => {
  jest.restoreAllMocks();
  rmSync(directory, { recursive: true, force: true });
});

describe('the embedded store', () => storeContract(open));

describe("the embedded store's files", () => {
  const key = newKey();

  function openParts() {
    const logger = recordingLogger();
    const database = new Database(directory, new Outages('The store', logger));
    return { logger, database, store: new EmbeddedStore(database) };
  }

  const onDisk = (text: string) =>
    ['store.db', 'store.db-wal'].some((file) => readFileSync(join(directory, file)).includes(text));
  const erasure = (of: string, expected: string) =>
    commitOf(of, { expected, erase: { indexes: [] }, record: undefined });

  it('hold nothing of an erased session, nor of its earlier versions', async () => {
    const { store } = openParts();
    const keys = Array.from({ length: 40 }, newKey);
    for (let turn = 0; turn < 8; turn++) {
      const commits = keys.map((one, at) => {
        const text = `<secret ${at}>`.repeat(1 + ((at * 37 + turn * 101) % (at % 4 ? 60 : 900)));
        const versions = { expected: turn ? `v${turn}` : '', version: `v${turn + 1}` };
        return commitOf(one, { ...versions, record: text, append: [text], documents: [['run', text]] });
      });
      await Promise.all(commits.map((commit) => store.commit(commit, {})));
    }
    const left = [];
    for (const [at, one] of keys.entries()) {
      expect(onDisk(`<secret ${at}>`)).toBe(true);
      await store.commit(erasure(one, 'v8'), {});
      if (onDisk(`<secret ${at}>`)) left.push(at);
    }
    expect(left).toEqual([]);
    await store.close();
  });

  it('lose erased text at the next purge when a backup was reading them', async () => {
    const { store } = openParts();
    await store.purge();
    await store.commit(commitOf(key, { version: 'v1', record: 'a secret' }), {});
    const backup = new Sqlite(join(directory, 'store.db'));
    backup.exec('BEGIN; SELECT * FROM sessions');
    await store.commit(erasure(key, 'v1'), {});
    expect(onDisk('a secret')).toBe(true);
    backup.exec('COMMIT');
    backup.close();
    await store.purge();
    expect(onDisk('a secret')).toBe(false);
    await store.close();
  });

  it('keeps the file of a blob as long as its session, and no longer', async () => {
    const { store } = openParts();
    const [erased, kept] = [newKey(), newKey()];
    const files = () => readdirSync(join(directory, 'media')).length;
    for (const one of [key, erased, kept]) await store.writeBlob(one, 'a', Buffer.from('bytes'));
    await store.commit(commitOf(kept), {});
    await store.commit(commitOf(erased, { erase: { indexes: [] }, record: undefined }), {});
    expect(files()).toBe(2);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + hour / 2);
    await store.purge();
    expect([files(), String(await store.readBlob(kept, 'a'))]).toEqual([1, 'bytes']);
    await store.close();
  });

  it('keeps a commit made just before closing, and opens again in the same process', async () => {
    const first = await open();
    await expect(open()).rejects.toMatchObject(refusal(`Another process is using the store in ${directory}`));
    const committed = first.store.commit(commitOf(key, { append: ['a'], durable: true }), {});
    await first.store.close();
    await committed;
    const { store } = await open();
    expect(await store.read(key, { log: true })).toMatchObject({ log: ['a'] });
    await store.close();
  });

  it('is refused while another process holds the lock, and free once that is killed', async () => {
    const hold = `globalThis.held = new (require('libsql'))(process.argv[1]);
      held.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA user_version = 1');
      console.log('held'); process.stdin.resume()`;
    const other = spawn(process.execPath, ['-e', hold, join(directory, 'store.lock')]);
    try {
      await once(other.stdout, 'data');
      await expect(open()).rejects.toMatchObject(refusal(directory));
    } finally {
      other.kill('SIGKILL');
    }
    await once(other, 'close');
    await (await open()).store.close();
  });

  it('can be backed up while in use', async () => {
    const { store } = await open();
    await store.commit(commitOf(key), {});
    const copy = mkdtempSync(join(directory, 'copy'));
    const reader = new Sqlite(join(directory, 'store.db'));
    reader.exec(`VACUUM INTO '${join(copy, 'store.db').replaceAll("'", "''")}'`);
    reader.close();
    const restored = await open(copy);
    expect(await restored.store.read(key, {})).toMatchObject({ record: 'record' });
    await Promise.all([store.close(), restored.store.close()]);
  });

  it('refuses a newer schema', async () => {
    new Sqlite(join(directory, 'store.db')).exec('PRAGMA user_version = 99');
    await expect(open()).rejects.toMatchObject(refusal('newer gateway (schema 99'));
  });

  it('names a directory that it cannot write to, and leaves a foreign file alone', async () => {
    const file = join(directory, 'store.db');
    const content = 'Not a database. '.repeat(100);
    writeFileSync(file, content);
    await expect(open(join(file, 'data'))).rejects.toMatchObject(refusal(`Cannot open the store in ${file}`));
    await expect(open()).rejects.toMatchObject(refusal('not a database'));
    expect(readFileSync(file, 'utf8')).toBe(content);
  });

  it('syncs the disk for a durable commit only', async () => {
    const { store } = await open();
    const handle = await openFile(directory);
    const datasync = jest.spyOn(Object.getPrototypeOf(handle), 'datasync');
    await handle.close();
    await store.commit(commitOf(newKey()), {});
    expect(datasync).not.toHaveBeenCalled();
    await store.commit(commitOf(newKey(), { durable: true }), {});
    expect(datasync).toHaveBeenCalledTimes(1);
    await store.close();
  });

  it('is unavailable while the disk is full, keeps no part of the commit, and recovers', async () => {
    const { store, database, logger } = openParts();
    const commit = commitOf(key, { append: ['small', 'large'.repeat(200_000)] });
    database.row('PRAGMA store.max_page_count = 50', []);
    for (let attempt = 0; attempt < 2; attempt++) {
      await expect(store.commit(commit, {})).rejects.toMatchObject({ error: 'store_unavailable' });
    }
    expect(logger.lines).toMatchObject([{ level: 'error', fields: { cause: expect.stringContaining('full') } }]);
    expect(await store.read(key, {})).toMatchObject({ version: '' });
    database.row('PRAGMA store.max_page_count = 50000', []);
    expect(await store.commit(commit, {})).toBeUndefined();
    await store.close();
  });

  it('purges everything that has expired, and nothing else', async () => {
    const { store, database } = openParts();
    const fill = (key: string) => {
      const index = [{ index: 'runs', member: key, score: Date.now(), keepMs: hour }];
      const tasks = [{ id: `${key}-hook`, payload: 'x' }];
      const commit = commitOf(key, { append: ['a'], documents: [['note', 'x']], index, tasks });
      return Promise.all([store.commit(commit, {}), store.claim(key, 'x', hour)]);
    };
    await Promise.all(Array.from({ length: 250 }, newKey).map(fill));
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + taskTtlMs + 1);
    await fill(key);
    await store.purge();
    for (const table of ['sessions', 'log', 'documents', 'members', 'tasks', 'claims']) {
      expect([table, database.row(`SELECT count(*) FROM ${table}`, [])]).toEqual([table, [1]]);
    }
    await store.close();
  });
});
