import { rssMb } from '../usage.mjs';
import { atRate, openStage, percentile } from './stage.mjs';

const seconds = 20;

async function offer(name, stage, perSecond, content) {
  const times = { answered: [], refused: [], other: [] };
  await atRate(perSecond, seconds, async () => {
    const started = performance.now();
    const outcome = await stage.ask(content).catch(() => 'other');
    const kind = ['upstream_busy', 'overloaded'].includes(outcome) ? 'refused' : outcome;
    (times[kind] ?? times.other).push(performance.now() - started);
  });
  const row = { Limit: name, 'Offered a second': Math.round(perSecond) };
  for (const kind of ['answered', 'refused']) {
    const [p50, p99] = [0.5, 0.99].map((share) => Math.round(percentile(times[kind], share)));
    row[kind] = `${times[kind].length} (p50 ${p50} ms, p99 ${p99} ms)`;
  }
  Object.assign(row, { 'anything else': times.other.length, MB: Math.round(rssMb(stage.gateway.pid)) });
  console.error(row);
  await stage.close();
  return row;
}

/** Five times what can be served, when the limit is the model's places and when it is the gateway's own core. */
export async function overload() {
  // With the default 100 places and a run of 1 + 4 seconds, the capacity is 20 runs a second.
  const byModel = await openStage({ model: { max_concurrency: 100 } });
  const rows = [await offer('Model', byModel, 100, 'where is order 12345 words=4 pace=1000')];

  // A tool that computes, since one core cannot offer five times what another serves of plain turns.
  const byCore = await openStage({ tool: 'steady/computing-tool.mjs' });
  let turns = 0;
  const until = performance.now() + 5000;
  const caller = async () => {
    for (; performance.now() < until; turns++) await byCore.ask('where is order 12345');
  };
  await Promise.all(Array.from({ length: 32 }, caller));
  return [...rows, await offer('Core', byCore, turns, 'where is order 12345')];
}
