import { type ChildProcess, execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePort, until } from './redis.js';

export const hasPostgres = spawnSync('postgres', ['--version']).status === 0;
if (!hasPostgres) {
  if (process.env.CI) throw new Error('postgres is not on the PATH, and in CI no test may be skipped.');
  process.stderr.write('postgres is not on the PATH, so the tests on PostgreSQL are skipped.\n');
}

export interface TestPostgres {
  readonly url: string;
  /** Gives the URL of a new, empty database. */
  createDatabase(): Promise<string>;
  /** Runs one statement on a connection of its own. */
  query(text: string, url?: string): Promise<any[]>;
  /** Ends at once, as in a crash. */
  stop(): Promise<void>;
  /** Starts again on the same port and files. */
  restart(): Promise<void>;
  close(): Promise<void>;
}

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGQUIT')));

/** PostgreSQL refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** Needs initdb and postgres on the PATH, and pgvector installed. */
export async function startPostgres({ durable = false } = {}): Promise<TestPostgres> {
  const directory = mkdtempSync(join(tmpdir(), 'gateway-postgres-'));
  const owner = account();
  if (owner) chownSync(directory, owner.uid, owner.gid);
  const options = { ...owner, cwd: directory };
  const initial = ['-D', directory, '-U', 'postgres', '--auth=trust', '--no-sync', '-E', 'UTF8', '--locale=C'];
  await promisify(execFile)('initdb', initial, options);
  const port = await freePort();
  const urlOf = (database: string) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  let child: ChildProcess;
  let databases = 0;

  const server: TestPostgres = {
    url: urlOf('postgres'),
    async createDatabase() {
      const name = `test_${++databases}`;
      await server.query(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async query(text, url = server.url) {
      const client = new pg.Client(url).on('error', () => {});
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    },
    async stop() {
      if (!running.has(child)) return;
      const exited = once(child, 'exit');
      child.kill('SIGQUIT');
      await exited;
    },
    async restart() {
      await server.stop();
      const args = ['-D', directory, '-h', '127.0.0.1', '-p', `${port}`, '-k', '', ...(durable ? [] : ['-F'])];
      const started = (child = spawn('postgres', args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] }));
      let output = '';
      started.stderr.on('data', (chunk) => (output = (output + chunk).slice(-4000)));
      running.add(started.once('exit', () => running.delete(started)));
      await until(() => !running.has(started) || server.query('SELECT 1'), 60_000);
      if (!running.has(started)) throw new Error(`postgres did not start:\n${output}`);
    },
    close: () => server.stop().then(() => rmSync(directory, { recursive: true, force: true })),
  };
  await server.restart();
  return server;
}
