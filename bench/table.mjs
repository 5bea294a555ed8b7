import { goals, servers } from './servers.mjs';

const figure = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : '–');

function goalCell({ value, atLeast = -Infinity, atMost = Infinity, digits }, own, all, row) {
  const measured = value(own, all, row);
  if (row.peer) return atMost < Infinity ? figure(measured, digits) : '';
  if (!Number.isFinite(measured)) return '–';
  return `${figure(measured, digits)} ${measured >= atLeast && measured <= atMost ? 'met' : 'MISSED'}`;
}

/** The results as Markdown. Latency and Redis's CPU are those of `tool`, or else of the first workload. */
export function table(results, workloads) {
  const main = workloads.includes('tool') ? 'tool' : workloads[0];
  const head = [
    'Server',
    ...workloads.map((workload) => `${workload} CPU ms`),
    `${main} p50 ms`,
    `${main} p99 ms`,
    `${main} Redis CPU ms`,
    ...goals.map(({ title, atLeast, atMost }) => `${title} (${atLeast ? `≥ ${atLeast}` : `≤ ${atMost}`})`),
  ];
  const rows = Object.entries(results).map(([name, own]) => [
    servers[name].title + (own.failure ? ' (FAILED)' : ''),
    ...workloads.map((workload) => figure(own.workloads[workload]?.cpu_ms_per_turn, 2)),
    figure(own.workloads[main]?.p50_ms, 1),
    figure(own.workloads[main]?.p99_ms, 1),
    figure(own.workloads[main]?.redis_cpu_ms_per_turn, 2),
    ...goals.map((goal) => goalCell(goal, own, results, servers[name])),
  ]);
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}
