import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../support/client.js';
import { startRedis, type TestRedis, until } from '../support/redis.js';
import { toolTimeoutMs } from './backend.js';
import { type Call, refund } from './plan.js';
import { hold, type Stage, startStage } from './stage.js';

const rounds = 5;
const outageMs = 3000;

/** Milliseconds by what was measured. */
type Samples = Map<string, { goalMs?: number; values: number[] }>;

let serial = 0;

function ask(client: Client, route: string, steps: Call[][] = []) {
  const id = `timed-${++serial}`;
  const answer = client.post(`/agent/${route}`, { content: JSON.stringify({ id, steps }) }).catch(() => undefined);
  return { id, answer };
}

function add(samples: Samples, name: string, goalMs: number | undefined, ...values: number[]) {
  samples.set(name, { goalMs, values: [...(samples.get(name)?.values ?? []), ...values] });
}

/** Kills a replica just after it took its leases, and waits for another to call the model for the same runs. */
async function timeRecovery(stage: Stage, samples: Samples) {
  const { model, backend, replicas, leaseMs } = stage;
  const nextCall = (id: string) => once(model.calls, id, { signal: AbortSignal.timeout(60_000) });
  const releases = [hold(model)];
  const background = ask(replicas[0]!.client!, 'runs').id;
  const [name] = await nextCall(background);
  const victim = replicas.find((replica) => replica.name === name)!;
  const blocking = ask(victim.client!, 'query').id;
  await nextCall(blocking);
  const cases = [
    { id: background, what: 'background run in a model call', goalMs: leaseMs + 2000 },
    { id: blocking, what: 'blocking run in a model call', goalMs: leaseMs + 2000 },
  ];

  // Calls that have passed a gate stay held by it, so only this run gets as far as its refund.
  await sleep(100);
  model.gate = Promise.resolve();
  releases.push(hold(backend));
  const paid = once(backend.calls, 'refund');
  const writing = ask(victim.client!, 'query', [[refund(`timed-${serial}`)]]).id;
  await paid;
  cases.push({ id: writing, what: 'blocking run in a write', goalMs: Math.max(leaseMs, toolTimeoutMs + 2000) + 2000 });

  const killedAt = performance.now();
  const continued = cases.map(async ({ id, what, goalMs }) => {
    await nextCall(id);
    add(samples, `kill to continuation, lease ${leaseMs / 1000} s, ${what}`, goalMs, performance.now() - killedAt);
  });
  await victim.kill();
  await Promise.all(continued);
  for (const release of releases) release();
  await victim.start();
}

/** Asks every replica twenty times a second throughout an outage. */
async function timeOutage({ replicas }: Stage, redis: TestRedis, how: 'killed' | 'frozen', samples: Samples) {
  const clients = replicas.map(({ client }) => client!);
  const answers = (client: Client) => until(async () => (await ask(client, 'query').answer)?.status === 200);
  await Promise.all(clients.map(answers));
  if (how === 'killed') await redis.kill();
  else process.kill(redis.pid, 'SIGSTOP');

  const waits: Promise<number>[] = [];
  for (const end = performance.now() + outageMs; performance.now() < end; await sleep(50)) {
    const sentAt = performance.now();
    const refused = async (client: Client) =>
      (await ask(client, 'query').answer)?.status === 503 ? performance.now() - sentAt : Infinity;
    waits.push(...clients.map(refused));
  }
  await Promise.race([Promise.all(waits), sleep(5000)]);

  if (how === 'killed') await redis.restart();
  else process.kill(redis.pid, 'SIGCONT');
  const backAt = performance.now();
  await Promise.all(clients.map(answers));
  add(samples, `Redis ${how}: from its return until every replica answers`, undefined, performance.now() - backAt);
  add(samples, `Redis ${how}: wait for a 503`, 1000, ...(await Promise.all(waits)));
}

export async function measureTimings() {
  const samples: Samples = new Map();
  for (const leaseMs of [15_000, 2000]) {
    const redis = await startRedis({ persistent: true });
    const stage = await startStage({ redisUrl: redis.url, replicas: 3, leaseMs });
    for (let round = 0; round < rounds; round++) await timeRecovery(stage, samples);
    for (const how of leaseMs === 15_000 ? (['killed', 'frozen'] as const) : []) {
      for (let round = 0; round < rounds; round++) await timeOutage(stage, redis, how, samples);
    }
    await stage.close();
    await redis.close();
  }
  return [...samples].map(([measure, { goalMs, values }]) => {
    const sorted = values.map(Math.round).sort((a, b) => a - b);
    return { measure, samples: sorted.length, medianMs: sorted[sorted.length >> 1], worstMs: sorted.at(-1)!, goalMs };
  });
}
