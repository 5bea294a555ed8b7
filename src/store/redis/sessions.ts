import { type Commit, type Selection, shardOf, type Snapshot, taskTtlMs } from '../store.js';
import type { Argument } from './connection.js';
import type { Keys } from './keys.js';
import { script } from './script.js';

// A session is a hash (v: version, r: record, s: log start, d:<name>: documents) and a list, its log.
// A selection comes last in ARGV: whether to read the log, then the documents' fields.
const snapshot = `
local session, log = KEYS[1], KEYS[2]

local function snapshot(selection)
  local version, record, start = unpack(redis.call('HMGET', session, 'v', 'r', 's'))
  local entries, first, documents = {}, false, {}
  if version and ARGV[selection] == '1' then
    entries = redis.call('LRANGE', log, start or 0, -1)
    if tonumber(start or 0) > 0 then first = redis.call('LINDEX', log, 0) end
  end
  for i = selection + 1, #ARGV do documents[i - selection] = redis.call('HGET', session, ARGV[i]) end
  return { version, record, entries, first, documents }
end
`;

export type SnapshotReply = [string | null, string | null, string[], string | null, (string | null)[]];

export const readScript = script(`${snapshot} return snapshot(1)`);

// Out of memory, Redis refuses a script's first write if that write takes memory, and never a later one.
// So a commit cannot stop halfway, and erasing still works.
export const commitScript = script(`${snapshot}
local due = KEYS[3]
local expected, version, record, shape = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local key = string.sub(session, -24)
local flags, ttl, dueAt, logStart, entries, written, removed, tasks, unindexed, indexed, selection =
  string.match(shape, '^(%a*)${',([^,]*)'.repeat(10)}')
local function has(flag) return string.find(flags, flag, 1, true) end

local keysRead, valuesRead = 3, 4
local function nextKey() keysRead = keysRead + 1 return KEYS[keysRead] end
local function nextValue() valuesRead = valuesRead + 1 return ARGV[valuesRead] end
local function keepFor(name, ms)
  if redis.call('PTTL', name) < tonumber(ms) then redis.call('PEXPIRE', name, ms) end
end

local current = redis.call('HGET', session, 'v')
if (current or '') ~= expected then
  -- The caller may act on what it reads here, so give the WAIT that follows a write to wait for.
  if current and has('d') then redis.call('HSET', session, 'v', current) end
  return snapshot(tonumber(selection))
end

if has('e') then redis.call('UNLINK', session, log) end

if has('r') then
  redis.call('HSET', session, 'v', version, 'r', record)
  -- The log of an expired session can outlast it by a moment.
  if not current then redis.call('UNLINK', log) end
  if logStart ~= '' then redis.call('HSET', session, 's', logStart) end
  for _ = 1, entries do redis.call('RPUSH', log, nextValue()) end
  for _ = 1, written do redis.call('HSET', session, nextValue(), nextValue()) end
  for _ = 1, removed do redis.call('HDEL', session, nextValue()) end
  redis.call('PEXPIRE', session, ttl)
  redis.call('PEXPIRE', log, ttl)
end

if dueAt == '' then
  redis.call('ZREM', due, key)
else
  redis.call('ZADD', due, dueAt, key)
  keepFor(due, ttl)
end

if tasks ~= '0' then
  local payloads, now = nextKey(), nextValue()
  for _ = 1, tasks do
    local id = nextValue()
    redis.call('HSET', payloads, id, nextValue())
    redis.call('ZADD', due, now, id)
  end
  keepFor(payloads, ${taskTtlMs})
  keepFor(due, ${taskTtlMs})
end

for _ = 1, unindexed do redis.call('ZREM', nextKey(), nextValue()) end
for _ = 1, indexed do
  local index = nextKey()
  local score, oldestKept, lifetime, member = string.match(nextValue(), '^([^,]*),([^,]*),([^,]*),(.*)')
  redis.call('ZADD', index, score, member)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', '(' .. oldestKept)
  keepFor(index, lifetime)
end

-- An access rule may forbid the channel, which must not fail a commit that has been applied.
if has('n') then redis.pcall('PUBLISH', nextValue(), key) end
`);

export const extendScript = script(`
local session, field, text = KEYS[1], ARGV[1], ARGV[2]
if redis.call('HEXISTS', session, 'v') == 0 then return end
text = (redis.call('HGET', session, field) or '') .. text
if #text <= tonumber(ARGV[3]) then redis.call('HSET', session, field, text) end
`);

const none: readonly never[] = [];

/** The keys and values of `commitScript`, in the order it reads them. Each costs CPU, so small ones are joined. */
export function commitArguments(keys: Keys, commit: Commit, onConflict: Selection): [string[], Argument[]] {
  const { key, record, erase, tasks = none, unindex = none, index = none } = commit;
  const { append = none, documents = none, dueAt }: Partial<Commit> = record === undefined ? {} : commit;
  const shard = shardOf(key);
  const now = Date.now();
  const names = [keys.session(key), keys.log(key), keys.due(shard)];
  const values: Argument[] = [commit.expected, commit.version, record ?? '', ''];

  for (const entry of append) values.push(entry);
  // The last change to a name counts.
  const changes = documents.length > 1 ? [...new Map(documents)] : documents;
  let written = 0;
  for (const [name, text] of changes) {
    if (text === null) continue;
    values.push(`d:${name}`, text);
    written++;
  }
  for (const [name, text] of changes) if (text === null) values.push(`d:${name}`);
  if (tasks.length > 0) {
    names.push(keys.payloads(shard));
    values.push(now);
    for (const { id, payload = '' } of tasks) values.push(id, `${now + taskTtlMs},${payload}`);
  }
  for (const entry of unindex) {
    names.push(keys.index(shard, entry.index));
    values.push(entry.member);
  }
  for (const { index: name, member, score, keepMs } of index) {
    names.push(keys.index(shard, name));
    values.push(`${score},${now - keepMs},${Math.max(Math.ceil(score + keepMs - now), 1)},${member}`);
  }
  if (commit.notify) values.push(keys.changes);

  const flags =
    (record === undefined ? 'e' : erase ? 'er' : 'r') + (commit.notify ? 'n' : '') + (commit.durable ? 'd' : '');
  values[3] =
    `${flags},${Math.ceil(commit.ttlMs)},${dueAt ?? ''},${commit.logStart ?? ''},` +
    `${append.length},${written},${changes.length - written},${tasks.length},${unindex.length},${index.length},` +
    `${values.length + 1}`;
  return [names, addSelection(values, onConflict)];
}

export function addSelection(values: Argument[], { log, documents = none }: Selection): Argument[] {
  values.push(log ? '1' : '0');
  for (const name of documents) values.push(`d:${name}`);
  return values;
}

export function toSnapshot([version, record, log, firstEntry, documents]: SnapshotReply): Snapshot {
  return {
    version: version ?? '',
    record: record ?? undefined,
    log,
    firstEntry: firstEntry ?? undefined,
    documents: documents.map((text) => text ?? undefined),
  };
}
