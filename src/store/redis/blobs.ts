import pLimit from 'p-limit';
import { GatewayError } from '../../core/errors.js';
import { blobGraceMs } from '../store.js';
import { type Argument, Call, type Connection } from './connection.js';
import type { Keys } from './keys.js';
import { type Script, script } from './script.js';

const chunkBytes = 256 * 1024;
/** So other commands never queue behind more than this many chunks. */
const chunksInFlight = 2;

// A blob is fields of its session's hash, so it expires and is erased with it at no cost to a commit:
// b:<name>:<size>:<n> for each chunk, and then b:<name>, its size.
const keep = `
if redis.call('PTTL', KEYS[1]) < ${blobGraceMs} then
  redis.call('PEXPIRE', KEYS[1], ${blobGraceMs})
  redis.call('PEXPIRE', KEYS[2], ${blobGraceMs})
end
`;

// Media must not take the room that every other turn needs. An access rule may forbid INFO.
const beginScript = script(`
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then ${keep} return 'stored' end
local info = redis.pcall('INFO', 'memory')
if type(info) ~= 'string' then return 'absent' end
local used, most = string.match(info, 'used_memory:(%d+)'), tonumber(string.match(info, 'maxmemory:(%d+)') or 0)
return most > 0 and used + ARGV[2] > most * 0.8 and 'full' or 'absent'
`);

// Each field follows the one before it, so that a blob whose session was erased halfway is never taken for whole.
const writeScript = script(`
if ARGV[3] ~= '' and redis.call('HEXISTS', KEYS[1], ARGV[3]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
${keep}
return 1
`);

const readScript = script(`return redis.call('HGET', KEYS[1], ARGV[1])`);

function chunksOf(name: string, size: number): string[] {
  return Array.from({ length: Math.ceil(size / chunkBytes) }, (_, position) => `b:${name}:${size}:${position}`);
}

export class Blobs {
  private readonly limit = pLimit(chunksInFlight);

  constructor(
    private readonly connection: Connection,
    private readonly keys: Keys,
  ) {}

  async write(key: string, name: string, bytes: Buffer): Promise<void> {
    const state = String(await this.run(beginScript, key, [`b:${name}`, bytes.length]));
    if (state === 'stored') return;
    if (state === 'full') {
      const message = 'The store has no room for more media. Try again later, or give Redis more maxmemory.';
      throw new GatewayError('media_busy', message, { retryAfterMs: 60_000 });
    }
    const chunks = chunksOf(name, bytes.length);
    for (const [position, field] of [...chunks, `b:${name}`].entries()) {
      const start = position * chunkBytes;
      const value = position < chunks.length ? bytes.subarray(start, start + chunkBytes) : bytes.length;
      if (!(await this.run(writeScript, key, [field, value, chunks[position - 1] ?? ''])))
        return this.write(key, name, bytes);
    }
  }

  async read(key: string, name: string): Promise<Buffer | undefined> {
    const size = await this.run(readScript, key, [`b:${name}`]);
    if (size === null) return undefined;
    const bytes = Buffer.alloc(Number(size.toString()));
    for (const [position, field] of chunksOf(name, bytes.length).entries()) {
      const chunk = await this.run(readScript, key, [field]);
      if (!Buffer.isBuffer(chunk)) return undefined;
      chunk.copy(bytes, position * chunkBytes);
    }
    return bytes;
  }

  private run(source: Script, key: string, values: Argument[]): Promise<Buffer | number | null> {
    const { connection, keys } = this;
    const names = [keys.session(key), keys.log(key)];
    return this.limit(() => connection.run(source, names, values, new Call(connection.deadlines.now, true)));
  }
}
