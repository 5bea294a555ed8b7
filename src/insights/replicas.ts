import type { SafeguardVitals } from '../resilience/vitals.js';
import { digest } from '../runs/ids.js';
import { timeOf } from '../runs/views/run.js';
import type { Store } from '../store/store.js';

export interface Pulse extends SafeguardVitals {
  readonly id: string;
  readonly running: readonly (readonly [tenant: string, count: number])[];
  /** It has shut down. */
  readonly gone?: boolean;
}

export interface ReplicaView extends SafeguardVitals {
  readonly id: string;
  readonly seen_at: string;
  readonly running_runs: number;
}

export const aliveForMs = 15_000;
const index = 'replicas';
/** All pulses share a shard, so one read finds them. */
const key = digest([index]);
const limit = 1000;

export async function sendPulse(store: Store, pulse: Pulse): Promise<void> {
  if (store.exclusive) return;
  const entry = { member: key + JSON.stringify(pulse), score: Date.now() };
  await store.addToIndex(index, [entry], { keepMs: aliveForMs, capacity: Number.MAX_SAFE_INTEGER });
}

/** This replica as it is now, and the others as of their latest pulse. */
export async function liveReplicas(store: Store, own: Pulse, tenant: string): Promise<ReplicaView[]> {
  const latest = new Map([[own.id, { ...own, at: Date.now() }]]);
  for (const entry of await store.list({ indexes: [index], keepMs: aliveForMs, containing: [], key, limit })) {
    const pulse = JSON.parse(entry.member.slice(key.length)) as Pulse;
    if (!latest.has(pulse.id)) latest.set(pulse.id, { ...pulse, at: entry.score });
  }
  return [...latest.values()]
    .filter(({ gone }) => !gone)
    .map(({ id, at, running, breakers, queues }) => {
      return { id, seen_at: timeOf(at), running_runs: new Map(running).get(tenant) ?? 0, breakers, queues };
    })
    .sort((a, b) => a.id.localeCompare(b.id));
}
