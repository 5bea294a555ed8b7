import type { Counter, Tally } from '../store.js';
import { script } from './script.js';

export const countScript = script(`
local tallies, amounts, lifetimes, room = {}, {}, {}, true
local totals = redis.call('MGET', unpack(KEYS))
for i, key in ipairs(KEYS) do
  local amount, lifetime, limit = string.match(ARGV[i], '([^,]*),([^,]*),(.*)')
  local total = totals[i] or '0'
  amounts[i], lifetimes[i], tallies[i] = amount, lifetime, total
  if limit ~= '' and tonumber(total) >= tonumber(limit) then
    room = false
    tallies[i] = total .. ',' .. math.max(redis.call('PTTL', key), 0)
  end
end
for i, key in ipairs(KEYS) do
  if room and amounts[i] ~= '0' then
    if totals[i] then redis.call('INCRBYFLOAT', key, amounts[i])
    else redis.call('SET', key, amounts[i], 'PX', lifetimes[i]) end
  end
end
return table.concat(tallies, ' ')
`);

/** Each argument and each part of a reply costs CPU, so they are joined. */
export function counterArgument({ add, ttlMs, limit }: Counter): string {
  return `${add},${Math.max(Math.ceil(ttlMs), 1)},${limit ?? ''}`;
}

export function toTallies(reply: string): Tally[] {
  return reply.split(' ').map((tally) => {
    const [total, fullForMs] = tally.split(',');
    return { total: Number(total), fullForMs: fullForMs === undefined ? undefined : Number(fullForMs) };
  });
}
