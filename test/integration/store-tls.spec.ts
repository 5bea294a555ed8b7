import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { closedAfterEach, unavailable } from '../support/opened-stores.js';
import { freePort, hasRedis, startRedis, type TestRedis } from '../support/redis.js';
import { commitOf, newKey } from '../support/store-contract.js';

(hasRedis ? describe : describe.skip)('the Redis store over TLS', () => {
  const { open } = closedAfterEach();
  let directory: string;
  let tlsCaFile: string;
  let redis: TestRedis;
  let port: number;

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'gateway-tls-'));
    tlsCaFile = join(directory, 'certificate.pem');
    const keyFile = join(directory, 'key.pem');
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=DNS:localhost';
    execFileSync('openssl', [...request.split(' '), '-keyout', keyFile, '-out', tlsCaFile], { stdio: 'pipe' });
    port = await freePort();
    const files = ['--tls-cert-file', tlsCaFile, '--tls-key-file', keyFile];
    redis = await startRedis({
      password: 'secret',
      args: ['--tls-port', `${port}`, '--tls-auth-clients', 'no', ...files],
    });
  });
  afterAll(async () => {
    await redis.close();
    rmSync(directory, { recursive: true });
  });

  it('commits and runs jobs with a password and a private certificate', async () => {
    const { store, jobs } = await open(`rediss://:secret@localhost:${port}`, { tlsCaFile });
    const commit = commitOf(newKey(), { durable: true });
    await store.commit(commit, {});
    expect(await store.read(commit.key, {})).toMatchObject({ version: commit.version });
    await jobs.add('one');
    expect(await new Promise((resolve) => jobs.start(1, async (id) => resolve(id)))).toBe('one');
  });

  it('stops start-up for a wrong password', async () => {
    await expect(open(`rediss://:wrong@localhost:${port}`, { tlsCaFile })).rejects.toThrow('refused the credentials');
  });

  it.each([
    ['that it has no reason to trust', 'localhost', false, /self.signed/],
    ['made out to another name', '127.0.0.1', true, /does not match/],
  ])('will not use a certificate %s, and logs why', async (_, host, trusted, cause) => {
    const { store, logger } = await open(`rediss://:secret@${host}:${port}`, trusted ? { tlsCaFile } : {});
    await expect(store.ping()).rejects.toMatchObject(unavailable);
    expect(logger.lines).toMatchObject([{ level: 'error', fields: { cause: expect.stringMatching(cause) } }]);
  });
});
