// Session history as a capped Redis list with a TTL, for the peers that bring no store.
import { Redis } from 'ioredis';
import { historyWindow, redisUrl, ttlSeconds } from './common.mjs';

export const redis = new Redis(redisUrl);
export const keyOf = (sessionId) => `session:${sessionId}`;

export async function load(sessionId, limit = historyWindow) {
  return (await redis.lrange(keyOf(sessionId), -limit, -1)).map((item) => JSON.parse(item));
}

export async function append(sessionId, items) {
  if (!items.length) return;
  const key = keyOf(sessionId);
  const encoded = items.map((item) => JSON.stringify(item));
  await redis
    .multi()
    .rpush(key, ...encoded)
    .ltrim(key, -historyWindow, -1)
    .expire(key, ttlSeconds)
    .exec();
}
