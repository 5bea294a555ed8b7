import { randomUUID } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { rssMb } from '../usage.mjs';
import { atRate, collectable, openStage } from './stage.mjs';

const turnsPerSecond = 100;
const ttlSeconds = 60;
const readings = 5;

/** Of every ten turns, one is a stream that its caller leaves, three are streams, and three have an Idempotency-Key. */
async function takeTurn(stage, serial, session) {
  const kind = serial % 10;
  if (kind > 0) return stage.ask('where is order 12345', { session, stream: kind < 4, key: kind > 6 && randomUUID() });
  const { body } = await stage.send('/agent/stream', 'where is order 12345 pace=20');
  await sleep(100);
  body.on('error', () => undefined).destroy();
  return 'answered';
}

async function read(stage, store) {
  const { pid } = stage.gateway;
  const data = join(stage.folder, 'data');
  const files = store === 'redis' ? [] : readdirSync(data).map((name) => statSync(join(data, name)).size);
  const redisBytes = /used_memory:(\d+)/.exec(await stage.redis.client.info('memory'))[1];
  return {
    'Heap MB': await stage.liveMb({ buffers: false }),
    'RSS MB': Math.round(rssMb(pid)),
    'Open files': readdirSync(`/proc/${pid}/fd`).length,
    'Redis keys': store === 'redis' ? await stage.redis.client.dbsize() : '',
    'Stored MB': ((store === 'redis' ? redisBytes : files.reduce((sum, size) => sum + size)) / 2 ** 20).toFixed(1),
  };
}

async function soakOn(store, minutes) {
  const stage = await openStage({
    store,
    nodeOptions: collectable,
    change: (config) => (config.sessions = { ttl: `${ttlSeconds}s` }),
  });
  const rows = [];
  const failures = {};
  const failed = () =>
    Object.entries(failures)
      .map(([name, count]) => `${count} ${name}`)
      .join(', ') || 0;
  const note = async (when) => rows.push({ Store: store, When: when, Failed: failed(), ...(await read(stage, store)) });
  for (let reading = 1; reading <= readings; reading++) {
    await atRate(turnsPerSecond, (minutes * 60) / readings, async (serial) => {
      // A session has five turns, a second apart.
      const session = `${reading}-${Math.floor(serial / (5 * turnsPerSecond))}-${serial % turnsPerSecond}`;
      const outcome = await takeTurn(stage, serial, session).catch(String);
      if (outcome !== 'answered') failures[outcome] = (failures[outcome] ?? 0) + 1;
    });
    await note(`${(minutes * reading) / readings} min`);
  }
  await sleep((ttlSeconds + 70) * 1000);
  await note('After expiry');
  await stage.close();
  return rows;
}

/** Both stores at once, each in its own gateway, with sessions that expire after a minute. */
export async function soak({ minutes }) {
  return (await Promise.all(['redis', 'embedded'].map((store) => soakOn(store, minutes)))).flat();
}
