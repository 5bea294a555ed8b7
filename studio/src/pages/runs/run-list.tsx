import { Activity } from 'lucide-react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { live, usePaged } from '../../api/queries';
import {
  AgentFilter,
  Card,
  ClearFilters,
  type Column,
  Empty,
  formatCost,
  formatCount,
  formatDuration,
  Loaded,
  More,
  Page,
  runPath,
  SelectFilter,
  sessionPath,
  Status,
  Table,
  TextFilter,
  Time,
  traceIdIn,
  useView,
} from '../../ui';

type Run = Schemas['Run'];

const statuses = ['completed', 'failed', 'waiting', 'running', 'queued', 'cancelled'];

function outcomeOf({ error, pending: [pause], content }: Run): string {
  if (pause) return pause.kind === 'approval' ? `Waits for approval of ${pause.tool}` : 'Waits for an answer';
  return (error?.message ?? content ?? '').slice(0, 300);
}

const columns: Column<Run>[] = [
  { header: 'Started', cell: (run) => <Time at={run.created_at} /> },
  {
    header: 'Status',
    cell: (run) => <Status status={run.degraded && run.status === 'completed' ? 'degraded' : run.status} />,
  },
  { header: 'Agent', cell: (run) => run.agent },
  { header: 'Outcome', grow: true, cell: (run) => <span className="muted">{outcomeOf(run)}</span> },
  {
    header: 'Session',
    cell: ({ session_id: id }) => (
      <Link to={sessionPath(id)} title={id}>
        {id.length > 16 ? `${id.slice(0, 14)}…` : id}
      </Link>
    ),
  },
  { header: 'Tokens', numeric: true, cell: ({ usage }) => formatCount(usage.input_tokens + usage.output_tokens) },
  { header: 'Cost', numeric: true, cell: ({ usage }) => formatCost(usage.cost) },
  {
    header: 'Duration',
    numeric: true,
    cell: (run) => formatDuration(run.finished_at ? Date.parse(run.finished_at) - Date.parse(run.created_at) : null),
  },
];

export function RunList() {
  const filters = useView().pick('trace_id', 'session_id', 'agent', 'status');
  const runs = usePaged(
    ['runs', filters],
    (cursor) => dataOf(api.GET('/runs', { params: { query: { ...filters, cursor, limit: 50, masked: true } } })),
    live,
  );
  const empty = (
    <Empty icon={Activity} title={Object.values(filters).some(Boolean) ? 'No run matches' : 'No runs yet'}>
      Runs are kept for as long as their session.
    </Empty>
  );
  return (
    <Page title="Runs">
      <div className="filters">
        <TextFilter name="trace_id" label="Trace id" clean={traceIdIn} />
        <TextFilter name="session_id" label="Session id" />
        <AgentFilter />
        <SelectFilter name="status" label="Status" all="All statuses" options={statuses} />
        <ClearFilters filters={filters} />
      </div>
      <Card flush>
        <Loaded query={runs}>
          {(rows) => (
            <Table
              label="Runs"
              columns={columns}
              rows={rows}
              rowKey={(run) => run.run_id}
              to={(run) => runPath(run.run_id)}
              empty={empty}
            />
          )}
        </Loaded>
        <More query={runs} />
      </Card>
    </Page>
  );
}
