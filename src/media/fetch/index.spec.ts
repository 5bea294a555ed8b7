import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { type FetcherSettings, MediaFetcher } from './index.js';

// Every URL here leads to one of these two loopback servers, even if the guard were broken.
const open = createServer((request, response) => {
  const url = new URL(request.url!, origin);
  if (url.pathname === '/go') response.writeHead(302, { location: url.searchParams.get('to')! }).end();
  else if (url.pathname === '/loop') response.writeHead(307, { location: request.url }).end();
  else if (url.pathname === '/declared') response.writeHead(200, { 'content-length': 5000 }).write('x');
  else if (url.pathname === '/endless') response.write(Buffer.alloc(5000));
  else if (url.pathname === '/bomb')
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(1e5)));
  else if (url.pathname === '/stall') response.write('x');
  else if (url.pathname === '/cut')
    response.writeHead(200, { 'content-length': 50 }).write('x', () => response.destroy());
  else if (url.pathname === '/missing') response.writeHead(404).end(request.url);
  else response.writeHead(200, { 'content-type': 'text/plain' }).end('hello');
});
let intrusions = 0;
const closed = createServer((_request, response) => response.end('private')).on('connection', () => intrusions++);
const root = mkdtempSync(join(tmpdir(), 'fetcher-'));
let origin: string;
let closedPort: number;

beforeAll(async () => {
  await Promise.all([open, closed].map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  origin = `http://127.0.0.1:${(open.address() as AddressInfo).port}`;
  closedPort = (closed.address() as AddressInfo).port;
  for (const folder of ['shared', 'shared/folder', 'shared-not']) mkdirSync(join(root, folder));
  writeFileSync(join(root, 'shared/a b.txt'), 'hello');
  writeFileSync(join(root, 'shared/big'), Buffer.alloc(5000));
  writeFileSync(join(root, 'shared-not/private'), 'private');
  symlinkSync(join(root, 'shared-not/private'), join(root, 'shared/link'));
});

afterAll(() => {
  for (const server of [open, closed]) server.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

function get(url: string, settings: Partial<FetcherSettings> = {}, signal?: AbortSignal) {
  const defaults = {
    allowedHosts: [new URL(origin).host],
    publicHosts: true,
    folders: [join(root, 'shared')],
    maxBytes: 1000,
    timeoutMs: 30_000,
  };
  const fetcher = new MediaFetcher({ ...defaults, ...settings });
  return fetcher.fetch(url, signal).finally(() => fetcher.close());
}

const via = (url: string) => `${origin}/go?to=${encodeURIComponent(url)}`;

test('fetches from an allowed host, through a redirect', async () => {
  const { bytes, ...rest } = await get(via('/files/%E5%8F%91%E7%A5%A8.txt?sig=1'));
  expect([bytes.toString(), rest]).toEqual(['hello', { mediaType: 'text/plain', name: '发票.txt' }]);
});

test('without public hosts, refuses an unlisted name before it is looked up, also after a redirect', async () => {
  const unlisted = `http://localhost:${closedPort}/`;
  // A look-up would have ended in "is not a public address".
  for (const url of [unlisted, via(unlisted)])
    await expect(get(url, { publicHosts: false })).rejects.toThrow('localhost is not in media.allowed_hosts');
  expect((await get(origin, { publicHosts: false })).bytes.toString()).toBe('hello');
  expect(intrusions).toBe(0);
});

test.each([
  '127.0.0.1',
  '127.1',
  '2130706433',
  '0x7f.0.0.1',
  '0177.0.0.1',
  '127.0.0.1.',
  '[::ffff:127.0.0.1]',
  'localhost',
])('never connects to %s, directly or by a redirect', async (host) => {
  const url = `http://${host}:${closedPort}/`;
  for (const way of [url, via(url), url.replace('http', 'https')]) {
    await expect(get(way)).rejects.toThrow(/not a public address/);
  }
  expect(intrusions).toBe(0);
});

test.each([
  ['/declared', 'media_too_large', /1000 bytes/],
  ['/endless', 'media_too_large', /1000 bytes/],
  ['/bomb', 'media_too_large', /1000 bytes/],
  ['/loop', 'invalid_media', /more than 5 times/],
  ['/cut', 'invalid_media', /could not be fetched/],
  ['/missing', 'invalid_media', /answered 404/],
  ['/stall', 'invalid_media', /within 0.2 s/],
])('refuses %s without repeating the signature', async (path, error, words) => {
  const failure = await get(`${origin}${path}?sig=SECRET`, path === '/stall' ? { timeoutMs: 200 } : {}).catch(
    (thrown) => thrown,
  );
  expect(failure).toMatchObject({ error, message: expect.stringMatching(words) });
  expect(inspect(failure, { depth: 9 })).not.toContain('SECRET');
});

test('refuses credentials, other schemes and relative URLs', async () => {
  await expect(get(origin.replace('//', '//user:SECRET@'))).rejects.toThrow(/^A media URL cannot hold a user name/);
  await expect(get(via(`file://${root}/shared/a b.txt`))).rejects.toThrow(/not by file:/);
  await expect(get('photo.png')).rejects.toThrow(/not a valid/);
});

test("stops with the caller's reason", async () => {
  const caller = new AbortController();
  open.once('request', () => caller.abort(new Error('gone')));
  await expect(get(`${origin}/stall`, {}, caller.signal)).rejects.toThrow(/^gone$/);
});

describe('file://', () => {
  test('reads under a configured folder, within the size limit, and by default nowhere', async () => {
    const url = `file://${root}/shared/a%20b.txt`;
    expect(await get(url)).toEqual({ bytes: Buffer.from('hello'), name: 'a b.txt' });
    await expect(get(url, { folders: [] })).rejects.toThrow(/are off/);
    await expect(get(`file://${root}/shared/big`)).rejects.toMatchObject({ error: 'media_too_large' });
  });

  test.each(['link', 'folder', 'missing', '../shared-not/private', '%2e%2e/shared-not/private'])(
    'refuses %s',
    async (path) => {
      await expect(get(`file://${root}/shared/${path}`)).rejects.toThrow(/regular file under media.folders/);
    },
  );
});
