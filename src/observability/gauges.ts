import { Gauge, Registry } from 'prom-client';
import type { Vitals } from '../resilience/vitals.js';

type Reading = readonly [labels: Record<string, string>, value: number | undefined];

/** Made anew for each scrape, so that what a reload has removed is gone. */
export function gaugesOf({ breakers, queues, runningRuns, backgroundQueued, pendingApprovals }: Vitals): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, readings: readonly Reading[]): void => {
    const labelNames = Object.keys(readings[0]?.[0] ?? {});
    const known = readings.filter(([, value]) => value !== undefined);
    if (known.length === 0) return;
    const metric = new Gauge({ name: `agent_gateway_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value = 0] of known) metric.set(labels, value);
  };
  const byModel = (field: 'active' | 'waiting' | 'limit'): Reading[] =>
    queues.map((queue) => [{ model: queue.model }, queue[field]]);
  const states = breakers.map(({ kind, name, state }): Reading => [{ kind, name }, Number(state !== 'closed')]);

  gauge('breaker_open', '1 until a trial call has succeeded.', states);
  gauge('model_calls_active', 'Calls in flight.', byModel('active'));
  gauge('model_calls_waiting', 'Calls that wait for a place.', byModel('waiting'));
  gauge('model_calls_limit', 'max_concurrency.', byModel('limit'));
  gauge('runs_active', 'Runs at work on this replica.', [[{}, runningRuns]]);
  gauge('store_up', '1 while the store answers.', [[{}, Number(backgroundQueued !== undefined)]]);
  gauge('background_queued', 'Background runs that wait for a worker, on all replicas.', [[{}, backgroundQueued]]);
  gauge('approvals_pending', 'Runs that wait for an approver, on all replicas, up to 1000.', [[{}, pendingApprovals]]);
  return registry;
}
