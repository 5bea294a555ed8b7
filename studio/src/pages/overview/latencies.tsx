import type { Schemas } from '../../api/client';
import { Card, colorOf, formatCount, formatDuration } from '../../ui';
import { BarChart } from './bar-chart';

const titles: Record<string, string> = {
  run: 'Runs',
  model: 'Model calls',
  first_token: 'First token',
  tool: 'Tool calls',
  retrieval: 'Retrieval',
};

function Histogram({ latency }: { latency: Schemas['Latency'] }) {
  const { kind, buckets, count } = latency;
  // The buckets that were hit, and one more on either side.
  const from = Math.max(buckets.findIndex((bucket) => bucket.count > 0) - 1, 0);
  const to = buckets.findLastIndex((bucket) => bucket.count > 0) + 2;
  const labels = buckets
    .map(({ up_to_ms: bound }, index) =>
      bound ? `≤ ${formatDuration(bound)}` : `> ${formatDuration(buckets[index - 1]?.up_to_ms)}`,
    )
    .slice(from, to);
  const title = titles[kind] ?? kind;
  const percentiles = { p50: latency.p50_ms, p95: latency.p95_ms, p99: latency.p99_ms };
  return (
    <div>
      <BarChart
        title={title}
        note={`${formatCount(count)} measured`}
        labels={labels}
        ends={[labels[0], labels.at(-1)]}
        layers={[{ name: title, color: colorOf(0), values: buckets.slice(from, to).map((bucket) => bucket.count) }]}
        format={formatCount}
      />
      <dl className="percentiles">
        {Object.entries(percentiles).map(([name, value]) => (
          <div key={name}>
            <dt className="faint">{name}</dt>
            <dd>{formatDuration(value)}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

export function Latencies({ latencies }: { latencies: Schemas['Latency'][] }) {
  const measured = latencies.filter(({ count }) => count > 0);
  if (measured.length === 0) return null;
  return (
    <Card title="Latency" flush>
      <div className="charts">
        {measured.map((latency) => (
          <Histogram key={latency.kind} latency={latency} />
        ))}
      </div>
    </Card>
  );
}
