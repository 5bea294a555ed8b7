import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import Database from 'libsql';

async function inRedis(url) {
  const redis = new Redis(url);
  const sizes = await Promise.all((await redis.keys('*')).map((key) => redis.memory('USAGE', key, 'SAMPLES', 0)));
  redis.disconnect();
  return sizes;
}

// Pages rather than file sizes, since a write-ahead log holds many copies of a page.
function inDatabase(file) {
  const database = new Database(file);
  const query = 'SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size';
  const { bytes } = database.prepare(query).get();
  database.close();
  return bytes;
}

/** All that a stopped server has left behind: Redis's memory for its keys, and the pages of its SQLite files. */
export async function storedBytes(redisUrl, dataFolder) {
  const databases = readdirSync(dataFolder, { recursive: true }).filter((name) => /\.(db|sqlite3?)$/.test(name));
  const sizes = [...(await inRedis(redisUrl)), ...databases.map((name) => inDatabase(join(dataFolder, name)))];
  if (sizes.length === 0) throw new Error('stored nothing in Redis or in a .db or .sqlite file');
  return sizes.reduce((total, size) => total + size, 0);
}
