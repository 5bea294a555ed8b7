import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { add, indexContract } from '../../../test/support/index-contract.js';
import { openIndex } from './open.js';
import { hashTerm } from './postings.js';

const directory = mkdtempSync(join(tmpdir(), 'gateway-index-'));
afterAll(() => rmSync(directory, { recursive: true, force: true }));

describe('the embedded index', () => {
  indexContract(() => openIndex({ file: join(directory, 'contract.db') }));

  it('creates nothing before it is used, leaves nothing of erased text in its files, and refuses a newer schema', async () => {
    const folder = join(directory, 'own');
    const file = join(folder, 'knowledge.db');
    await openIndex({ file }).close();
    expect(existsSync(folder)).toBe(false);

    const index = openIndex({ file });
    const here = { base: 'notes', tenant: '' };
    await add(index, here, [
      { id: 'a', title: 'xyzzy', bytes: Buffer.from('xyzzy'), chunks: ['xyzzy plugh'] },
      { id: 'b', chunks: ['kept', 'kept', 'kept'] },
    ]);
    const traces = () => {
      const bytes = Buffer.concat(readdirSync(folder).map((name) => readFileSync(join(folder, name))));
      return [bytes.includes('xyzzy'), bytes.includes(Buffer.from(Uint32Array.of(hashTerm('plugh').high).buffer))];
    };
    expect(traces()).toEqual([true, true]);
    await index.delete(here, { ids: ['a'] });
    expect(traces()).toEqual([false, false]);
    await index.close();

    new Sqlite(file).exec('INSERT INTO knowledge_schema VALUES (99)');
    const older = openIndex({ file });
    await expect(older.collections('notes').finally(() => older.close())).rejects.toThrow('written by a newer gateway');
  });
});
