import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { jest } from '@jest/globals';
import { follow } from '../../../test/support/follower.js';
import { sourceSchema } from '../../config/knowledge-source-schema.js';
import { Folder } from './folder.js';
import { maxFiles } from './synchronise.js';

let scratch: string;
const at = (path = '') => join(scratch, 'docs', path);
beforeEach(() => void (scratch = mkdtempSync(join(tmpdir(), 'source-'))));
afterEach(() => rmSync(scratch, { recursive: true }));

function write(files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), text);
  }
}

async function followed(files: Record<string, string>) {
  write(files);
  const base = follow(new Folder(at()));
  return { ...base, first: await base.sync() };
}

test('new and changed files are read, removed ones deleted, and the others left unread', async () => {
  const base = await followed({ 'a.md': 'a', 'b.TXT': 'b', '退款/c d.md': 'c' });
  write({ 'a.md': 'again', 'e.csv': 'e' });
  rmSync(at('b.TXT'));
  expect(await base.sync()).toMatchObject({ added: 1, changed: 1, unchanged: 1, removed: 1, reads: ['a.md', 'e.csv'] });
  expect(base.texts()).toEqual({ 'a.md': 'again', '退款/c d.md': 'c', 'e.csv': 'e' });
  expect(await follow(new Folder(at()), base.documents).sync()).toMatchObject({ unchanged: 3, reads: [] });
});

test('a touched file is read once, and not ingested again', async () => {
  const base = await followed({ 'a.md': 'a' });
  utimesSync(at('a.md'), 1, 1);
  expect(await base.sync()).toMatchObject({ unchanged: 1, reads: ['a.md'] });
  expect(await base.sync()).toMatchObject({ unchanged: 1, reads: [] });
});

test('a file that failed is queued again only when that is asked for', async () => {
  const base = await followed({ 'a.md': 'a' });
  base.documents.get('a.md').failed = true;
  expect([(await base.sync()).changed, (await base.sync(true)).changed]).toEqual([0, 1]);
});

test('other chunk settings ingest every file again', async () => {
  const { documents } = await followed({ 'a.md': 'a' });
  expect(await follow(new Folder(at()), documents, 'other').sync()).toMatchObject({ changed: 1 });
});

test('a path that is too long for an id is reported', async () => {
  const folder = `${'a'.repeat(203)}/`.repeat(5);
  const { first } = await followed({ [`${folder}b.md`]: 'b', [`${folder}cc.md`]: 'c' });
  expect(first).toMatchObject({ added: 1, failures: [{ reason: expect.stringMatching(/1024 bytes/) }] });
});

test('documents added through the API are neither deleted nor replaced', async () => {
  const base = await followed({ 'a.md': 'a' });
  for (const id of ['own', 'b.md']) base.documents.set(id, { id, hash: 'abc', bytes: 'posted' });
  write({ 'b.md': 'b' });
  expect((await base.sync()).failures).toEqual([{ path: 'b.md', reason: expect.stringMatching(/through the API/) }]);
  expect(base.texts()).toEqual({ 'a.md': 'a', own: 'posted', 'b.md': 'posted' });
});

test('hidden, lock and unsupported files are skipped and counted', async () => {
  const { first } = await followed({
    'a.md': 'a',
    '.git/x.md': 'x',
    '.b.md': 'x',
    '~$c.docx': 'x',
    'd.exe': 'x',
    'e.mp3': 'x',
  });
  expect(first).toMatchObject({ files: 1, skipped: 5, unsupported: ['d.exe', 'e.mp3'], failures: [] });
});

test('only the first 20 unsupported files are named', async () => {
  const names = Array.from({ length: 21 }, (_, at) => `${at + 10}.doc`);
  const { first } = await followed(Object.fromEntries(names.map((name) => [name, 'x'])));
  expect(first).toMatchObject({ skipped: 21, unsupported: names.slice(0, 20) });
});

test('a file that becomes empty or too large keeps its document', async () => {
  const base = await followed({ 'a.md': 'a', 'b.md': 'b'.repeat(100) });
  write({ 'a.md': '', 'b.md': 'b'.repeat(101) });
  const { failures, reads } = await base.sync();
  expect(failures.map(({ reason }) => reason)).toEqual([
    expect.stringMatching(/empty/),
    expect.stringMatching(/max_file_bytes/),
  ]);
  expect([reads, base.documents.size]).toEqual([[], 2]);
});

describe('nothing is deleted', () => {
  test('when the folder is gone, or is an empty mount point', async () => {
    const base = await followed({ 'a.md': 'a' });
    rmSync(at(), { recursive: true });
    await expect(base.sync()).rejects.toThrow(/cannot be listed \(ENOENT\)/);
    write({ '.keep': '' });
    await expect(base.sync()).rejects.toThrow(/not mounted/);
    expect(base.texts()).toEqual({ 'a.md': 'a' });
  });

  test('under a mount point that has become empty, unlike under an ordinary folder', async () => {
    write({ 'a.md': 'a', 'nas/deep/b.md': 'b', 'plain/c.md': 'c' });
    const { stat } = fs;
    const mounted = jest.spyOn(fs, 'stat').mockImplementation(async (path) => {
      const stats = await stat(path);
      return String(path).includes('/docs/nas') ? Object.assign(stats, { dev: -1 }) : stats;
    });
    const base = await followed({}).finally(() => mounted.mockRestore());
    for (const path of ['nas/deep', 'plain/c.md']) rmSync(at(path), { recursive: true });
    expect(await base.sync()).toMatchObject({ removed: 1, failures: [{ path: 'nas' }] });
    expect(base.texts()).toEqual({ 'a.md': 'a', 'nas/deep/b.md': 'b' });
    rmSync(at('nas'), { recursive: true });
    expect(await base.sync()).toMatchObject({ removed: 1, failures: [] });
  });

  test('under a folder that cannot be looked into', async () => {
    const base = await followed({ 'a.md': 'a', 'sub/b.md': 'b', 'subtle.md': 'c' });
    for (const name of ['sub', 'subtle.md']) rmSync(at(name), { recursive: true });
    symlinkSync('nowhere', at('sub'));
    expect(await base.sync()).toMatchObject({ removed: 1, failures: [{ path: 'sub' }] });
    expect(base.texts()).toEqual({ 'a.md': 'a', 'sub/b.md': 'b' });
  });

  test.each([
    [1, /cannot be listed/],
    [maxFiles + 1, /more than 100000 files/],
  ])('when a listing stops after %d files', async (count, words) => {
    const { documents } = await followed({ 'a.md': 'a' });
    async function* list() {
      for (let file = 0; file < count; file++) yield { path: `${file}.md`, size: 1, version: '1' };
      throw new Error('reset');
    }
    await expect(follow({ list, read: async () => Buffer.from('x') }, documents).sync()).rejects.toThrow(words);
    expect([...documents.keys()]).toEqual(['a.md']);
  });
});

describe('symbolic links', () => {
  test('of a ConfigMap volume are followed across an update', async () => {
    write({ '..1/a.md': 'one', '..1/sub/b.md': 'b', '..2/a.md': 'two', '..2/sub/b.md': 'b' });
    symlinkSync('..1', at('..data'));
    for (const name of ['a.md', 'sub']) symlinkSync(`..data/${name}`, at(name));
    const base = await followed({});
    symlinkSync('..2', at('..next'));
    renameSync(at('..next'), at('..data'));
    expect(await base.sync()).toMatchObject({ changed: 1, unchanged: 1 });
    expect(base.texts()).toEqual({ 'a.md': 'two', 'sub/b.md': 'b' });
  });

  test('make no loop and no copy, and do not lead out of the folder', async () => {
    write({ 'sub/a.md': 'a', '../private.md': 'private' });
    symlinkSync('..', at('sub/up'));
    symlinkSync('sub', at('alias'));
    symlinkSync('self.md', at('self.md'));
    symlinkSync('../private.md', at('out.md'));
    const { first, texts } = await followed({});
    expect(texts()).toEqual({ 'sub/a.md': 'a' });
    expect(first.failures.map(({ reason }) => reason)).toEqual([
      expect.stringMatching(/leads out/),
      expect.stringMatching(/ELOOP/),
    ]);
  });
});

describe('the setting', () => {
  test.each([
    ['./docs', { folder: './docs', every: 300_000 }],
    ['S3://docs', { bucket: 'docs', prefix: '', endpoint: undefined, pathStyle: false }],
    [
      { url: 's3://docs/退款 a', endpoint: 'http://minio:9000' },
      { prefix: '退款 a/', pathStyle: true },
    ],
    [
      { url: 'oss://docs/a/', region: 'oss-cn-hangzhou' },
      { prefix: 'a/', endpoint: 'https://s3.oss-cn-hangzhou.aliyuncs.com', pathStyle: false },
    ],
    [{ url: 's3://docs', endpoint: 'https://s3.oss-cn-beijing-internal.aliyuncs.com' }, { pathStyle: false }],
  ])('%j is understood', (given, expected) => expect(sourceSchema.parse(given)).toMatchObject(expected));

  test.each([
    ['https://example.com/docs', /Write a folder/],
    ['oss://docs', /needs a region/],
    [{ url: 'oss://docs', region: 'cn-beijing', path_style: true }, /path style/],
    [{ url: 's3://docs', access_key_id: 'id' }, /both/],
    [{ url: './docs', region: 'eu' }, /no region/],
  ])('%j is refused', (given, words) => expect(() => sourceSchema.parse(given)).toThrow(words));
});
