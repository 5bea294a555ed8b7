import { sessionKeyLength, shardOf, type Task } from '../store.js';
import type { Connection } from './connection.js';
import type { Keys } from './keys.js';
import { script } from './script.js';

// A shard has a sorted set of due times, and a hash that holds `<expiry>,<payload>` for tasks with a payload.

const peekScript = script(`
local due = {}
for _, key in ipairs(KEYS) do
  local found = redis.call('ZRANGEBYSCORE', key, '-inf', ARGV[1], 'WITHSCORES', 'LIMIT', 0, ARGV[2])
  for i = 1, #found, 2 do due[#due + 1] = { found[i], found[i + 1] } end
end
return due
`);

// Another replica may have seen the same task, so its time is checked again.
const takeScript = script(`
local due, payloads, session = KEYS[1], KEYS[2], KEYS[3]
local id, dueBy, retryAt, now = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local dueAt = redis.call('ZSCORE', due, id)
if not dueAt or tonumber(dueAt) > dueBy then return false end

local expiry, payload = string.match(redis.call('HGET', payloads, id) or '0,', '^(%d+),(.*)')
local own = #id == ${sessionKeyLength}
if own and redis.call('EXISTS', session) == 1 or tonumber(expiry) > now then
  redis.call('ZADD', due, retryAt, id)
  return { id, not own and payload or nil }
end
redis.call('ZREM', due, id)
redis.call('HDEL', payloads, id)
return false
`);

type TakeReply = [id: string, payload?: string] | null;

const postponeScript = script(`
local stored = redis.call('HGET', KEYS[2], ARGV[1])
if not stored then return end
redis.call('HSET', KEYS[2], ARGV[1], string.match(stored, '^%d+,') .. ARGV[2])
redis.call('ZADD', KEYS[1], 'XX', ARGV[3], ARGV[1])
`);

const finishScript = script(`
if redis.call('HDEL', KEYS[2], ARGV[1]) == 1 then redis.call('ZREM', KEYS[1], ARGV[1]) end
`);

export class Tasks {
  constructor(
    private readonly connection: Connection,
    private readonly keys: Keys,
  ) {}

  /** Takes the longest overdue first, whatever their shard. */
  async take(dueBy: number, retryAt: number, limit: number): Promise<Task[]> {
    const candidates = limit > 0 ? await this.peek(dueBy, limit) : [];
    const taken: Task[] = [];
    while (candidates.length > 0 && taken.length < limit) {
      const attempts = candidates.splice(0, limit - taken.length).map((id) => {
        const names = [...this.namesFor(id), this.keys.session(id.slice(0, sessionKeyLength))];
        return this.connection.run<TakeReply>(takeScript, names, [id, dueBy, retryAt, Date.now()]);
      });
      // Tasks already taken must reach the caller, or they would lie still until `retryAt`.
      const replies = await whateverSucceeds(attempts).catch((error: unknown): TakeReply[] => {
        if (taken.length === 0) throw error;
        return [];
      });
      for (const [id, payload] of replies.filter((reply) => reply !== null)) {
        taken.push(payload === undefined ? { id } : { id, payload });
      }
      if (replies.length < attempts.length) break;
    }
    return taken;
  }

  async postpone({ id, payload }: Required<Task>, dueAt: number): Promise<void> {
    await this.connection.run(postponeScript, this.namesFor(id), [id, payload, dueAt]);
  }

  async finish(id: string): Promise<void> {
    await this.connection.run(finishScript, this.namesFor(id), [id]);
  }

  private async peek(dueBy: number, limit: number): Promise<string[]> {
    const replies = await whateverSucceeds(
      this.keys.groups.map((group) => {
        const names = group.map((shard) => this.keys.due(shard));
        return this.connection.run<[id: string, dueAt: string][]>(peekScript, names, [dueBy, limit]);
      }),
    );
    return replies
      .flat()
      .sort((a, b) => Number(a[1]) - Number(b[1]))
      .map(([id]) => id);
  }

  private namesFor(id: string): string[] {
    return [this.keys.due(shardOf(id)), this.keys.payloads(shardOf(id))];
  }
}

/** Rejects only when all do: one node of a cluster being down must not stop the work on the others. */
async function whateverSucceeds<T>(attempts: Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(attempts);
  const values = outcomes.filter((outcome) => outcome.status === 'fulfilled').map(({ value }) => value);
  return values.length > 0 ? values : Promise.all(attempts);
}
