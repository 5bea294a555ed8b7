import { ChartNoAxesColumn } from 'lucide-react';
import { Link } from 'react-router';
import type { Schemas } from '../../api/client';
import {
  Card,
  colorOf,
  type Column,
  Empty,
  formatCost,
  formatCount,
  formatDuration,
  formatTime,
  seriesColors,
  Swatch,
  Table,
  Tabs,
  tokensOf,
  useView,
} from '../../ui';
import { BarChart, type Layer } from './bar-chart';

type Series = Schemas['Series'];
interface Measure {
  title: string;
  of: (totals: Schemas['Totals']) => number;
  format: (value: number) => string;
}

const measures: Measure[] = [
  { title: 'Calls', of: (totals) => totals.calls, format: formatCount },
  { title: 'Errors', of: (totals) => totals.errors, format: formatCount },
  { title: 'Tokens', of: tokensOf, format: formatCount },
  { title: 'Cost', of: (totals) => totals.cost, format: formatCost },
];
const leastBars = 12;
const groups = { agents: 'Agent', models: 'Model', tools: 'Tool' };

/** Those past the last colour share it, as one layer. */
function layersOf(series: Series[], { of }: Measure, from: number): Layer[] {
  const layers = series.map(({ name, points }, index) => ({
    name,
    color: colorOf(index),
    values: points.slice(from).map(of),
  }));
  const rest = layers.splice(seriesColors - 1);
  const [first] = rest;
  if (!first) return layers;
  const values = first.values.map((_, index) => rest.reduce((sum, layer) => sum + (layer.values[index] ?? 0), 0));
  return [...layers, { ...first, name: rest.length > 1 ? `${rest.length} others` : first.name, values }];
}

export function Traffic({ overview }: { overview: Schemas['Overview'] }) {
  const chosen = useView().get('by');
  const by = chosen === 'models' || chosen === 'tools' ? chosen : 'agents';
  const series = overview[by].toSorted((one, other) => other.total.calls - one.total.calls);
  const shown = by === 'tools' ? measures.slice(0, 2) : measures;
  // The charts begin with the period's first call, so that a new gateway's bars are wide enough to read.
  const first = overview.times.findIndex((_, index) => series.some(({ points }) => points[index]?.calls));
  const from = Math.max(Math.min(first - 1, overview.times.length - leastBars), 0);
  const labels = overview.times.slice(from).map((time) => formatTime(time).slice(0, -':00'.length));
  const name: Column<Series> = {
    header: groups[by],
    grow: true,
    cell: (row) => (
      <span className="row">
        <Swatch color={colorOf(series.indexOf(row))} />
        {by === 'agents' ? (
          <Link className="row-link" to={`/runs?${new URLSearchParams({ agent: row.name })}`}>
            {row.name}
          </Link>
        ) : (
          row.name
        )}
      </span>
    ),
  };
  const figures = shown.map(({ title, of, format }): Column<Series> => ({
    header: title,
    numeric: true,
    cell: (row) => format(of(row.total)),
  }));
  return (
    <Card
      title="Traffic"
      className="traffic"
      flush
      actions={
        <>
          {from > 0 && <small className="faint">No earlier calls in this period</small>}
          <Tabs variant="segments" label="Group by" name="by" current={by} options={groups} />
        </>
      }
    >
      {series.length === 0 ? (
        <Empty icon={ChartNoAxesColumn} title="No calls in this period">
          Ask an agent in the <Link to="/playground">playground</Link>, or choose a longer period.
        </Empty>
      ) : (
        <>
          <div className="charts">
            {shown.map((measure) => (
              <BarChart
                key={measure.title}
                title={measure.title}
                note={`per ${formatDuration(overview.bucket_seconds * 1000)}`}
                labels={labels}
                ends={[labels[0], 'now']}
                layers={layersOf(series, measure, from)}
                format={measure.format}
              />
            ))}
          </div>
          <Table label="Totals" columns={[name, ...figures]} rows={series} rowKey={(row) => row.name} />
        </>
      )}
    </Card>
  );
}
