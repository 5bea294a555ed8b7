import { timeOf } from '../runs/views/run.js';
import { activities, addRow, boundsMs, column, type Kind, type Row } from './tally.js';
import type { Bucket } from './totals.js';

export type TotalsView = Record<'calls' | 'errors' | 'input_tokens' | 'output_tokens' | 'cost', number>;

export interface SeriesView {
  readonly name: string;
  readonly total: TotalsView;
  readonly points: TotalsView[];
}

export interface LatencyView extends Record<'mean_ms' | 'p50_ms' | 'p95_ms' | 'p99_ms', number | null> {
  readonly kind: string;
  readonly count: number;
  readonly buckets: { up_to_ms: number | null; count: number }[];
}

export interface ChartsView extends Record<'agents' | 'models' | 'tools', SeriesView[]> {
  readonly times: string[];
  readonly runs: SeriesView;
  readonly latencies: LatencyView[];
  readonly time_spent: Record<`${(typeof activities)[number]}_ms`, number>;
}

const timed = ['run', 'model', 'first_token', 'tool', 'retrieval'] as const;
const rounded = (ms: number): number => Math.round(ms * 10) / 10;

function totalsView([calls = 0, errors = 0, input = 0, output = 0, cost = 0]: Row): TotalsView {
  return { calls, errors, input_tokens: input, output_tokens: output, cost: Number(cost.toPrecision(12)) };
}

/** Rows over time, by name. */
class Chart {
  private readonly series = new Map<string, Row[]>();

  constructor(private readonly length: number) {}

  add(name: string, position: number, row: Row): void {
    addRow(this.pointsOf(name)[position] ?? [], row.slice(0, column.ms));
  }

  view(name: string): SeriesView {
    const points = this.pointsOf(name);
    return { name, total: totalsView(points.reduce(addRow, [])), points: points.map(totalsView) };
  }

  /** The busiest first. */
  views(): SeriesView[] {
    return [...this.series.keys()].map((name) => this.view(name)).sort((a, b) => b.total.calls - a.total.calls);
  }

  private pointsOf(name: string): Row[] {
    const points = this.series.get(name) ?? Array.from({ length: this.length }, (): Row => []);
    this.series.set(name, points);
    return points;
  }
}

function latencyView(kind: Kind, row: Row = []): LatencyView {
  const count = row[column.calls] ?? 0;
  const buckets = [...boundsMs, null].map((bound, at) => ({ up_to_ms: bound, count: row[column.histogram + at] ?? 0 }));
  const quantile = (share: number): number | null => {
    let [rank, lower] = [count * share, 0];
    for (const { up_to_ms: upper, count: inside } of buckets) {
      if (inside > 0 && rank <= inside) return rounded(lower + (((upper ?? lower) - lower) * rank) / inside);
      [rank, lower] = [rank - inside, upper ?? lower];
    }
    return null;
  };
  const mean = count > 0 ? rounded((row[column.ms] ?? 0) / count) : null;
  return { kind, count, mean_ms: mean, p50_ms: quantile(0.5), p95_ms: quantile(0.95), p99_ms: quantile(0.99), buckets };
}

export function chartsOf(buckets: readonly Bucket[], shows: (agent: string) => boolean): ChartsView {
  const chart = (): Chart => new Chart(buckets.length);
  const [runs, agents, models, tools] = [chart(), chart(), chart(), chart()];
  const sums: Partial<Record<Kind, Row>> = {};
  for (const [position, { rows }] of buckets.entries()) {
    for (const [key, row] of Object.entries(rows)) {
      const [agent, kind, name] = key.split('\t') as [string, Kind, string];
      if (!shows(agent)) continue;
      addRow((sums[kind] ??= []), row);
      if (kind === 'tool') tools.add(name, position, row);
      if (kind === 'model' || kind === 'embedding') models.add(name, position, row);
      else if (kind !== 'run') continue;
      // An agent's calls and errors are those of its runs, and its tokens those of their model calls.
      const share = kind === 'run' ? row : row.with(column.calls, 0).with(column.errors, 0);
      runs.add('all', position, share);
      agents.add(agent || '(ingestion)', position, share);
    }
  }
  const spent = activities.map((activity, at) => [`${activity}_ms`, rounded(sums.spent?.[at] ?? 0)]);
  return {
    times: buckets.map(({ start }) => timeOf(start)),
    runs: runs.view('all'),
    agents: agents.views(),
    models: models.views(),
    tools: tools.views(),
    latencies: timed.map((kind) => latencyView(kind, sums[kind])),
    time_spent: Object.fromEntries(spent) as ChartsView['time_spent'],
  };
}
