import { goals, servers } from './servers.mjs';

const figure = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : '–');

export function markdown(head, rows) {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

function goalsTable(results) {
  const names = Object.keys(results).filter((name) => !servers[name].peer);
  const rows = goals.map(({ title, value, atLeast = -Infinity, atMost = Infinity, digits }) => [
    `${title} (${atMost === Infinity ? `≥ ${atLeast}` : `≤ ${atMost}`})`,
    ...names.map((name) => {
      const measured = value(results[name], results, servers[name]);
      const missed = Number.isFinite(measured) && (measured < atLeast || measured > atMost);
      return figure(measured, digits) + (missed ? ' MISSED' : '');
    }),
  ]);
  const measured = rows.filter(([, ...cells]) => cells.some((cell) => cell !== '–'));
  return markdown(['Goal', ...names], measured);
}

/** The results as Markdown: the server's CPU, the store's, latency, the footprint, and the goals. */
export function table(results, workloads) {
  const byServer = (head, cellsOf) =>
    markdown(
      head,
      Object.entries(results).map(([name, own]) => [
        servers[name].title + (own.failure ? ' (FAILED)' : ''),
        ...cellsOf(own),
      ]),
    );
  const byWorkload = (title, cellOf) =>
    byServer([title, ...workloads], (own) => workloads.map((workload) => cellOf(own.workloads[workload] ?? {})));
  const hasFootprint = Object.values(results).some(({ idleMb }) => idleMb);
  return [
    byWorkload('CPU ms', (result) => figure(result.cpu_ms_per_turn, 2)),
    byWorkload('Redis CPU ms', (result) => figure(result.redis_cpu_ms_per_turn, 2)),
    byWorkload('p50 / p99 ms', (result) => `${figure(result.p50_ms, 0)} / ${figure(result.p99_ms, 0)}`),
    hasFootprint &&
      byServer(['Footprint', 'Idle MB', 'Stored bytes'], (own) => [figure(own.idleMb, 0), figure(own.storedBytes, 0)]),
    goalsTable(results),
  ]
    .filter(Boolean)
    .join('\n\n');
}
