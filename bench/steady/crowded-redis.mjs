import { randomUUID } from 'node:crypto';
import { cpuMs } from '../usage.mjs';
import { openStage } from './stage.mjs';

async function measure(stage) {
  const pids = [stage.gateway.pid, stage.redis.pid];
  const [before, until] = [pids.map(cpuMs), performance.now() + 5000];
  let turns = 0;
  const caller = async () => {
    for (let session = randomUUID(), turn = 1; performance.now() < until; turns++) {
      if ((await stage.ask('where is order 12345', { session })) !== 'answered') throw new Error('A wrong reply.');
      if (turn++ % 5 === 0) session = randomUUID();
    }
  };
  await Promise.all(Array.from({ length: 32 }, caller));
  return pids.map((pid, index) => (cpuMs(pid) - before[index]) / turns);
}

/** Two gateways take turns, one of them on a Redis with a million keys of others. Each one's best round counts. */
export async function crowdedRedis() {
  const stages = [await openStage(), await openStage()];
  const fill = "for i = ARGV[1], ARGV[1] + 9999 do redis.call('SET', 'other:' .. i, 'x', 'EX', 3600) end";
  for (let from = 0; from < 1_000_000; from += 10_000) await stages[1].redis.client.eval(fill, 0, from);
  const others = [0, await stages[1].redis.client.dbsize()];
  const rounds = [[], []];
  for (let round = 0; round < 4; round++) for (const index of [0, 1]) rounds[index].push(await measure(stages[index]));
  for (const stage of stages) await stage.close();
  const best = (index, part) => Math.min(...rounds[index].map((costs) => costs[part])).toFixed(3);
  return others.map((keys, index) => ({
    'Other keys': keys,
    'CPU ms': best(index, 0),
    'Redis CPU ms': best(index, 1),
  }));
}
