import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unzipSync, zipSync } from 'fflate';
import { Redis } from 'ioredis';
import { downtimeMs, recordedAt } from './world.js';

/** Where a gateway keeps things, beside its data folder. */
export interface Servers {
  REDIS_URL?: string;
  KNOWLEDGE_DATABASE_URL?: string;
}

export const fixtures = fileURLToPath(new URL('.', import.meta.url));

/** Bytes as Latin-1, so that any value fits in JSON and most can be read. */
const asText = (value: any): any => (Array.isArray(value) ? value.map(asText) : value.toString('latin1'));

/** The commands that write a key again. */
async function commandsOf(redis: Redis, key: string): Promise<string[][]> {
  const read = async (command: string, ...args: string[]) => asText(await redis.callBuffer(command, key, ...args));
  const type = await redis.type(key);
  if (type === 'string') return [['SET', await read('GET')]];
  if (type === 'hash') return [['HSET', ...(await read('HGETALL'))]];
  if (type === 'list') return [['RPUSH', ...(await read('LRANGE', '0', '-1'))]];
  if (type === 'set') return [['SADD', ...(await read('SMEMBERS'))]];
  if (type === 'zset') return [['ZADD', ...(await read('ZRANGE', '0', '-1', 'WITHSCORES')).reverse()]];
  if (type === 'stream') return (await read('XRANGE', '-', '+')).map((entry: any) => ['XADD', ...entry.flat()]);
  return [];
}

async function dumpRedis(url: string) {
  const redis = new Redis(url, { protocol: 2 });
  const lines: string[] = [];
  for (const key of (await redis.keys('*')).sort())
    lines.push(`${JSON.stringify({ key, ttlMs: await redis.pttl(key), commands: await commandsOf(redis, key) })}\n`);
  redis.disconnect();
  return lines.join('');
}

async function restoreRedis(url: string, lines: string) {
  const redis = new Redis(url);
  for (const { key, ttlMs, commands } of lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))) {
    for (const [command, ...args] of commands)
      await redis.call(command, key, ...args.map((text: string) => Buffer.from(text, 'latin1')));
    if (ttlMs >= 0) await redis.pexpire(key, ttlMs - downtimeMs);
  }
  redis.disconnect();
}

function assertAnonymous(name: string, content: Buffer | string) {
  const trace = [`${tmpdir()}/`, join(fixtures, '../..'), 'node_modules', hostname()].find((text) =>
    content.includes(text),
  );
  if (trace) throw new Error(`${name} holds "${trace}", which is of this machine.`);
}

/** Writes what a killed gateway has left, with SQLite's write-ahead logs as they are. */
export async function save(folder: string, data: string, servers: Servers, notes: Record<string, string>) {
  const texts = { ...notes };
  if (servers.REDIS_URL) texts['redis.jsonl'] = await dumpRedis(servers.REDIS_URL);
  if (servers.KNOWLEDGE_DATABASE_URL)
    texts['postgres.sql'] = execFileSync('pg_dump', ['--no-owner', servers.KNOWLEDGE_DATABASE_URL]).toString();
  const names = existsSync(data) ? readdirSync(data, { recursive: true, encoding: 'utf8' }) : [];
  const files = names
    .filter((name) => statSync(join(data, name)).isFile() && !name.endsWith('-shm'))
    .map((name) => [name, readFileSync(join(data, name))] as const);
  for (const [name, content] of [...files, ...Object.entries(texts)]) assertAnonymous(name, content);

  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(folder, name), text);
  if (files.length)
    writeFileSync(join(folder, 'data.zip'), zipSync(Object.fromEntries(files), { level: 9, mtime: recordedAt }));
}

export async function restore(folder: string, data: string, { REDIS_URL, KNOWLEDGE_DATABASE_URL }: Servers) {
  const archive = join(folder, 'data.zip');
  for (const [name, bytes] of Object.entries(existsSync(archive) ? unzipSync(readFileSync(archive)) : {})) {
    mkdirSync(dirname(join(data, name)), { recursive: true });
    writeFileSync(join(data, name), bytes);
  }
  if (REDIS_URL) await restoreRedis(REDIS_URL, readFileSync(join(folder, 'redis.jsonl'), 'utf8'));
  if (KNOWLEDGE_DATABASE_URL)
    execFileSync('psql', ['-X', '-v', 'ON_ERROR_STOP=1', '-f', join(folder, 'postgres.sql'), KNOWLEDGE_DATABASE_URL]);
}
