import { Activity } from 'lucide-react';
import { api, dataOf, type Schemas } from '../../api/client';
import { live, usePaged } from '../../api/queries';
import {
  AgentFilter,
  Card,
  ClearFilters,
  type Column,
  durationOf,
  Empty,
  formatCost,
  formatCount,
  formatDuration,
  Page,
  QueryTable,
  runPath,
  RunStatus,
  SelectFilter,
  SessionLink,
  TextFilter,
  Time,
  tokensOf,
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
  { header: 'Status', cell: (run) => <RunStatus run={run} /> },
  { header: 'Agent', cell: (run) => run.agent },
  { header: 'Outcome', grow: true, cell: (run) => <span className="muted">{outcomeOf(run)}</span> },
  { header: 'Session', cell: (run) => <SessionLink id={run.session_id} /> },
  { header: 'Tokens', numeric: true, cell: ({ usage }) => formatCount(tokensOf(usage)) },
  { header: 'Cost', numeric: true, cell: ({ usage }) => formatCost(usage.cost) },
  { header: 'Duration', numeric: true, cell: (run) => formatDuration(durationOf(run)) },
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
        <QueryTable
          label="Runs"
          columns={columns}
          query={runs}
          rowKey={(run) => run.run_id}
          to={(run) => runPath(run.run_id)}
          empty={empty}
        />
      </Card>
    </Page>
  );
}
