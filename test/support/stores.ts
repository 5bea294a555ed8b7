import { randomUUID } from 'node:crypto';
import { hasRedis, startRedis, type TestRedis } from './redis.js';

export interface TestStore {
  name: 'embedded' | 'redis';
  /** The environment of an empty store. On Redis, gateways given the same result are replicas of each other. */
  env(): Promise<Record<string, string>>;
}

let started: Promise<TestRedis> | undefined;

/** This test file's one Redis. It starts on first use, and stops after the file's last `describe`. */
export const sharedRedis = () => (started ??= startRedis());

afterAll(async () => (await started)?.close());

export const embeddedStore: TestStore = { name: 'embedded', env: async () => ({}) };

export const redisStore: TestStore = {
  name: 'redis',
  env: async () => ({ REDIS_URL: (await sharedRedis()).url, REDIS_PREFIX: `test-${randomUUID().slice(0, 8)}` }),
};

/** For `describe.each(stores)('on the $name store', (store) => ...)`. */
export const stores = hasRedis ? [embeddedStore, redisStore] : [embeddedStore];

export const describeOnRedis = hasRedis ? describe : describe.skip;
