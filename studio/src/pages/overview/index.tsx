import './overview.css';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { api, dataOf, type Schemas } from '../../api/client';
import { live } from '../../api/queries';
import {
  AgentFilter,
  Breakdown,
  Card,
  Empty,
  formatCost,
  formatCount,
  formatDuration,
  formatPercent,
  Loaded,
  Page,
  Stat,
  Tabs,
  useView,
} from '../../ui';
import { Health, OpenBreakers } from './health';
import { Latencies } from './latencies';
import { Traffic } from './traffic';

function Totals({ overview }: { overview: Schemas['Overview'] }) {
  const { calls, errors, input_tokens: input, output_tokens: output, cost } = overview.runs.total;
  const latency = overview.latencies.find(({ kind }) => kind === 'run');
  const running = overview.replicas.reduce((sum, replica) => sum + replica.running_runs, 0);
  return (
    <div className="stats">
      <Stat label="Runs" value={formatCount(calls)} note={`${formatCount(running)} running now`} />
      <Stat
        label="Error rate"
        value={formatPercent(calls ? errors / calls : null)}
        note={`${formatCount(errors)} failed or degraded`}
      />
      <Stat
        label="p95 latency"
        value={formatDuration(latency?.p95_ms)}
        note={`median ${formatDuration(latency?.p50_ms)}`}
      />
      <Stat
        label="Tokens"
        value={formatCount(input + output)}
        note={`${formatCount(input)} in, ${formatCount(output)} out`}
      />
      <Stat
        label="Cost"
        value={formatCost(cost || null)}
        note={cost && calls ? `${formatCost(cost / calls)} a run` : 'No priced calls'}
      />
    </div>
  );
}

function TimeSpent({ spent }: { spent: Schemas['TimeSpent'] }) {
  const parts = {
    Models: spent.model_ms,
    Tools: spent.tool_ms,
    Retrieval: spent.retrieval_ms,
    'Gateway, store and your code': spent.other_ms,
  };
  return (
    <Card title="Where time goes">
      {Object.values(parts).some(Boolean) ? (
        <Breakdown parts={parts} format={formatDuration} />
      ) : (
        <Empty title="No runs in this period" />
      )}
    </Card>
  );
}

export default function Overview() {
  const view = useView();
  const query = { window: view.get('window') ?? '1h', agent: view.get('agent') };
  const overview = useQuery({
    queryKey: ['overview', query],
    queryFn: () => dataOf(api.GET('/insights/overview', { params: { query } })),
    placeholderData: keepPreviousData,
    ...live,
  });
  const actions = (
    <>
      <AgentFilter />
      <Tabs
        variant="segments"
        label="Period"
        name="window"
        current={query.window}
        options={{ '1h': '1 hour', '24h': '24 hours', '7d': '7 days' }}
      />
    </>
  );
  return (
    <Page title="Overview" actions={actions}>
      <Loaded query={overview}>
        {(data) => (
          <>
            <OpenBreakers replicas={data.replicas} />
            <Totals overview={data} />
            <Traffic overview={data} />
            <Latencies latencies={data.latencies} />
            <div className="columns">
              <TimeSpent spent={data.time_spent} />
              <Health overview={data} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
