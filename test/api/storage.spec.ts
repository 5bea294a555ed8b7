import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { type Client, until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import type { TestRedis } from '../support/redis.js';
import { describeOnRedis, redisStore, sharedRedis } from '../support/stores.js';
import { expectError, hang, lookUp, messagesOf, newSession, type Shop, sessionPath, useShop } from './shop.js';

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

/** Turns of one tool call each. */
async function talk(shop: Shop, gateway: Client, session_id: string, turns: number) {
  shop.script(({ messages }) => (messages.at(-1).role === 'user' ? lookUp() : 'It has shipped.'));
  for (let turn = 0; turn < turns; turn++) {
    expect((await gateway.query({ session_id, content: 'Where is order 12345?' })).data.tool_calls).toHaveLength(1);
  }
}

describe('the embedded store', () => {
  const shop = useShop();
  const directory = temporaryDirectory();
  afterAll(directory.remove);

  it('remembers across restarts, in files that grow in step with the turns', async () => {
    const sizes = [];
    for (const turns of [1, 40, 40]) {
      const gateway = await shop.start({ env: { DATA_DIR: directory.path } });
      await talk(shop, gateway, 'long', turns);
      await gateway.close();
      sizes.push(sum(readdirSync(directory.path).map((name) => statSync(join(directory.path, name)).size)));
    }
    expect(shop.prompt).toHaveLength(81 * 4);
    expect(sizes[2]! - sizes[1]!).toBeGreaterThan(0);
    expect(sizes[2]! - sizes[1]!).toBeLessThan(2 * (sizes[1]! - sizes[0]!));
  });

  it('forgets a session after its ttl', async () => {
    const gateway = await shop.start({ config: { ...shop.config(), sessions: { ttl: '1s' } } });
    const { run_id, session_id } = (await gateway.query({ content: 'Hello.' })).data;
    await until(async () => (await gateway.get(`${sessionPath(session_id)}/messages`)).status === 404);
    expectError(await gateway.get(`/runs/${run_id}`), 'run_not_found');
  });
});

describeOnRedis('Redis', () => {
  const shop = useShop(redisStore);
  let redis: TestRedis;
  let client: Redis;
  beforeAll(async () => {
    redis = await sharedRedis();
    client = new Redis(redis.url, { protocol: 2 }).on('error', () => {});
  });
  afterAll(() => client.disconnect());

  /** The commands sent during `work`, less the polling for due tasks and jobs, which goes on regardless. */
  async function commandsDuring(work: () => Promise<unknown>) {
    const monitor = await client.monitor();
    const commands: string[][] = [];
    monitor.on('monitor', (_time, words, source) => source === 'lua' || commands.push(words));
    await work();
    await client.echo('end');
    await until(() => commands.some(([name]) => name === 'echo'));
    monitor.disconnect();
    const aboutSessions = (word: string) => /^test-\w+:(?!\{jobs\}|\{\d+\}:(due|tasks)$)/.test(word);
    return commands.filter((words) => words.some(aboutSessions));
  }

  async function contents() {
    const readers: Record<string, (key: string) => Promise<unknown>> = {
      string: (key) => client.get(key),
      hash: (key) => client.hgetall(key),
      list: (key) => client.lrange(key, 0, -1),
      zset: (key) => client.call('ZRANGE', key, 0, -1),
    };
    const keys = await client.keys('*');
    return JSON.stringify(
      await Promise.all(keys.map(async (key) => [key, await readers[await client.type(key)]?.(key)])),
    );
  }

  it('takes four or five round trips for a turn with one tool', async () => {
    await talk(shop, shop.gateway, newSession(), 1);
    const session = newSession();
    const first = await commandsDuring(() => talk(shop, shop.gateway, session, 1));
    const later = await commandsDuring(() => talk(shop, shop.gateway, session, 1));
    expect([4, 5]).toContain(first.length);
    expect([4, 5]).toContain(later.length);
  });

  it('takes no more when replicas take turns on a session', async () => {
    const env = await redisStore.env();
    const [one, other] = [await shop.start({ env }), await shop.start({ env })];
    await talk(shop, one, 'shared', 1);
    for (const replica of [other, one]) {
      expect([4, 5]).toContain((await commandsDuring(() => talk(shop, replica, 'shared', 1))).length);
    }
    expect(shop.prompt).toHaveLength(3 * 4);
  });

  it('stores and sends as much for a late turn as for an early one', async () => {
    const session = newSession();
    const measure = async () => {
      const before = (await contents()).length;
      const sent = await commandsDuring(() => talk(shop, shop.gateway, session, 40));
      return { stored: (await contents()).length - before, sent: sent.flat().join('').length };
    };
    const [early, late] = [await measure(), await measure()];
    expect(late.stored / early.stored).toBeCloseTo(1, 0.5);
    expect(late.sent / early.sent).toBeCloseTo(1, 0.5);
  });

  it('gives every key an expiry, also while turns run and wait', async () => {
    const lifetimes = async () =>
      Promise.all((await client.keys('*')).map(async (key) => [key, await client.ttl(key)] as const));
    const [model, session_id] = [hang(), newSession()];
    shop.script(model);
    await shop.gateway.query(
      { session_id, content: 'First.', wait_seconds: 0 },
      { headers: { 'idempotency-key': 'one' } },
    );
    await shop.gateway.query({ session_id, content: 'Second.', wait_seconds: 0 });
    await model.reached;
    const during = await lifetimes();
    await shop.gateway.delete(sessionPath(session_id));

    for (const keys of [during, await lifetimes()]) {
      expect(keys.filter(([, seconds]) => seconds === -1)).toEqual([]);
      expect(keys.some(([, seconds]) => seconds > 23 * 3600 && seconds <= 24 * 3600)).toBe(true);
    }
  });

  it('keeps nothing of what a deleted session said', async () => {
    const query = {
      session_id: 'private-session',
      user_id: 'private-user',
      content: 'private words',
      metadata: { note: 'private note' },
    };
    await shop.gateway.query(query);
    expect(await contents()).toContain('private words');
    await shop.gateway.delete(sessionPath(query.session_id));
    // The audit trail says whose session was deleted, and nothing more.
    expect((await contents()).match(/private.\w+/g)?.sort()).toEqual(['private-session', 'private-user']);
  });

  it('answers 503 while it is down, and never carries out what was refused', async () => {
    const session_id = newSession();
    await talk(shop, shop.gateway, session_id, 1);
    await redis.call('SAVE');
    await redis.stop();
    shop.reset();

    expectError(await shop.gateway.query({ session_id, content: 'Refused.' }), 'store_unavailable');
    expectError(await shop.gateway.post('/agent/stream', { session_id, content: 'Refused.' }), 'store_unavailable');
    expectError(await shop.gateway.delete(sessionPath(session_id)), 'store_unavailable');
    expectError(await shop.gateway.get('/health/ready'), 'store_unavailable');
    expect((await shop.gateway.get('/health/live')).status).toBe(200);
    expect(shop.upstream.requests).toEqual([]);

    await redis.restart();
    await until(async () => (await shop.gateway.get('/health/ready')).status === 200);
    expect(await messagesOf(shop.gateway, session_id)).toHaveLength(4);
    expect(JSON.stringify(await shop.expectNextTurn(session_id))).not.toContain('Refused.');
  });
});
