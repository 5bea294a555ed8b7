import { lowerAscii, type Position, type Scan } from '../listing.js';
import { type Commit, type IndexBounds, type IndexQuery, shardCount, shardOf } from '../store.js';
import type { Connection } from './connection.js';
import { type Keys, shards } from './keys.js';
import { script } from './script.js';

const membersPerScan = 2000;

// It walks by rank, from the highest, because a range of scores cannot start in the middle of a tie.
const scanScript = script(`
local index = KEYS[1]
local afterScore, afterMember, lowestScore, limit, prefix = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local search = ARGV[6]

-- Lua's own comparison follows the server's locale, while a sorted set compares bytes.
local function below(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = string.byte(a, i), string.byte(b, i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

local function matches(member)
  for i = 7, #ARGV do
    if not string.find(member, ARGV[i], 1, true) then return false end
  end
  if search ~= '' and not string.find(string.lower(member), search, 1, true) then return false end
  return prefix == '' or string.sub(member, 1, #prefix) == prefix
end

local first = redis.call('ZCOUNT', index, '(' .. afterScore, '+inf')
local pastTies = redis.call('ZCOUNT', index, afterScore, '+inf')
while first < pastTies do
  local middle = math.floor((first + pastTies) / 2)
  if below(redis.call('ZREVRANGE', index, middle, middle)[1], afterMember) then pastTies = middle
  else first = middle + 1 end
end

local available = redis.call('ZCOUNT', index, lowestScore, '+inf') - first
local filtered = prefix ~= '' or search ~= '' or #ARGV > 6
local count = math.min(available, ${membersPerScan}, filtered and math.huge or limit)
if count <= 0 then return { {} } end

local function position(member) return { member, redis.call('ZSCORE', index, member) } end
local members, found = redis.call('ZREVRANGE', index, first, first + count - 1), {}
for _, member in ipairs(members) do
  if matches(member) then found[#found + 1] = position(member) end
  if #found == limit then return { found } end
end
return { found, count < available and position(members[count]) or nil }
`);

type PositionReply = [member: string, score: string];

const toPosition = ([member, score]: PositionReply): Position => ({ member, score: Number(score) });

/** A scan for each sorted set that the query covers: an index has one in every shard. */
export function scansOf(connection: Connection, keys: Keys, query: IndexQuery): Scan[] {
  const { key, limit, containing } = query;
  const search = lowerAscii(query.search ?? '');
  return [...new Set(query.indexes)].flatMap((index) =>
    (key === undefined ? shards : [shardOf(key)]).map((shard): Scan => async (after, lowestScore) => {
      const [found, next] = await connection.run<[PositionReply[], PositionReply?]>(
        scanScript,
        [keys.index(shard, index)],
        [after?.score ?? '+inf', after?.member ?? '', lowestScore, limit, key ?? '', search, ...containing],
      );
      return { entries: found.map((reply) => ({ index, ...toPosition(reply) })), next: next && toPosition(next) };
    }),
  );
}

const addScript = script(`
local index, oldestKept, lifetime, capacity = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
for i = 4, #ARGV, 2 do redis.call('ZADD', index, ARGV[i], ARGV[i + 1]) end
redis.call('ZREMRANGEBYSCORE', index, '-inf', '(' .. oldestKept)
redis.call('ZREMRANGEBYRANK', index, 0, -capacity - 1)
if redis.call('PTTL', index) < lifetime then redis.call('PEXPIRE', index, ARGV[2]) end
`);

export async function addMembers(
  connection: Connection,
  keys: Keys,
  index: string,
  entries: readonly Position[],
  { keepMs, capacity }: IndexBounds,
): Promise<void> {
  const bounds = [Date.now() - keepMs, Math.ceil(keepMs), Math.ceil(capacity / shardCount)];
  const byShard = new Map<number, (string | number)[]>();
  for (const { member, score } of entries) {
    const values = byShard.get(shardOf(member)) ?? [...bounds];
    byShard.set(shardOf(member), values);
    values.push(score, member);
  }
  await Promise.all(
    [...byShard].map(([shard, values]) => connection.run(addScript, [keys.index(shard, index)], values)),
  );
}

const membersScript = script(
  `return redis.call('ZSCAN', KEYS[1], ARGV[1], 'MATCH', ARGV[2], 'COUNT', ${membersPerScan})`,
);

/**
 * Spells out the members that a commit erases, found in short steps since an index can have millions. The commit
 * applies only to the version that it was computed from, so no other commit can have added one meanwhile.
 */
export async function withErasedMembers(connection: Connection, keys: Keys, commit: Commit): Promise<Commit> {
  const { key, erase } = commit;
  const unindex = [...(commit.unindex ?? [])];
  for (const index of erase?.indexes ?? []) {
    const names = [keys.index(shardOf(key), index)];
    let cursor = '0';
    do {
      const [next, pairs] = await connection.run<[string, string[]]>(membersScript, names, [cursor, `${key}*`]);
      for (const [position, member] of pairs.entries()) if (position % 2 === 0) unindex.push({ index, member });
      cursor = next;
    } while (cursor !== '0');
  }
  return { ...commit, unindex };
}
