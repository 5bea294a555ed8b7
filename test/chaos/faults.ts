import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestRedis } from '../support/redis.js';
import { toolTimeoutMs } from './backend.js';
import { Random } from './random.js';
import type { Replica } from './replica.js';
import type { Stage } from './stage.js';

/** The percentage of calls to the model and the backend that fail between faults. */
export const steadyTrouble = 3;

interface Scene {
  stage: Stage;
  redis: TestRedis;
  replica: Replica;
  random: Random;
}

/** Each resolves when what it struck is well again. */
const faults = {
  async 'replica killed'({ replica }: Scene) {
    await replica.kill();
    await replica.start();
  },
  async 'replica frozen'({ stage, replica, random }: Scene) {
    replica.freeze();
    // The longer freezes also outlast the lease of a write, which is its time-out and 2 s.
    await sleep(stage.leaseMs + random.between(700, toolTimeoutMs + 3000));
    replica.thaw();
  },
  async 'replica drained'({ replica }: Scene) {
    await replica.drain();
    await replica.start();
  },
  async 'Redis killed'({ redis, random }: Scene) {
    await redis.kill();
    await sleep(random.between(0, 1500));
    await redis.restart();
  },
  async 'Redis frozen'({ redis, random }: Scene) {
    process.kill(redis.pid, 'SIGSTOP');
    await sleep(random.between(900, 2000));
    process.kill(redis.pid, 'SIGCONT');
  },
  async 'model down'({ stage: { model }, random }: Scene) {
    model.trouble = 100;
    await sleep(random.between(300, 1500));
    model.trouble = steadyTrouble;
  },
};

type Fault = keyof typeof faults;

/** Drawn without putting back, so that even a short run meets every kind. */
const deck = [
  ...Object.keys(faults),
  ...['replica killed', 'replica killed', 'replica frozen', 'replica frozen'],
] as Fault[];

/** Strikes for as long as `wanted` says, with up to two faults under way at once. */
export async function injectFaults(stage: Stage, redis: TestRedis, wanted: (struck: number) => boolean) {
  const underWay = new Map<Replica | string, Promise<unknown>>();
  const errors: unknown[] = [];
  let left: Fault[] = [];
  let struck = 0;
  for (; wanted(struck) && errors.length === 0; struck++) {
    const random = new Random(stage.seed, 'fault', struck);
    if (left.length === 0) left = [...deck];
    const [name] = left.splice(random.between(0, left.length - 1), 1) as [Fault];
    const kind = name.split(' ')[0]!;
    while (underWay.size > 1 || underWay.has(kind)) await Promise.race(underWay.values());
    await sleep(random.between(500, 1500));

    const well = stage.replicas.filter((replica) => !underWay.has(replica));
    const writer = random.percent(60) ? await nextWriter(stage) : undefined;
    const replica = well.find(({ name }) => name === writer) ?? random.pick(well);
    const target = kind === 'replica' ? replica : kind;
    stage.tally.count(`faults: ${name}`);
    const fault = faults[name]({ stage, redis, replica, random }).catch((error) => errors.push(error));
    underWay.set(
      target,
      fault.finally(() => underWay.delete(target)),
    );
  }
  await Promise.all(underWay.values());
  if (errors.length > 0) throw errors[0];
  return struck;
}

/** The worst moment: the backend has paid a refund, and this replica does not know yet. */
async function nextWriter({ backend }: Stage): Promise<string | undefined> {
  const [name] = await once(backend.calls, 'refund', { signal: AbortSignal.timeout(1000) }).catch(() => []);
  return name;
}
