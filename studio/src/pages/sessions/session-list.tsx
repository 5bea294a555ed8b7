import { MessagesSquare } from 'lucide-react';
import { api, dataOf, type Schemas } from '../../api/client';
import { live, usePaged } from '../../api/queries';
import {
  AgentFilter,
  Card,
  ClearFilters,
  type Column,
  Empty,
  Page,
  QueryTable,
  sessionPath,
  Status,
  TextFilter,
  Time,
  useView,
} from '../../ui';

const columns: Column<Schemas['Session']>[] = [
  { header: 'Session', cell: (session) => session.session_id },
  { header: 'User', cell: (session) => session.user_id ?? <span className="faint">–</span> },
  { header: 'Agent', cell: (session) => session.agent },
  { header: 'Latest question', grow: true, cell: (session) => <span className="muted">{session.question}</span> },
  { header: 'Status', cell: (session) => <Status status={session.status} /> },
  { header: 'Updated', numeric: true, cell: (session) => <Time at={session.updated_at} /> },
];

export function SessionList() {
  const filters = useView().pick('session_id', 'user_id', 'agent');
  const sessions = usePaged(
    ['sessions', filters],
    (cursor) => dataOf(api.GET('/sessions', { params: { query: { ...filters, cursor, limit: 50 } } })),
    live,
  );
  const title = Object.values(filters).some(Boolean) ? 'No session matches' : 'No sessions yet';
  return (
    <Page title="Sessions">
      <div className="filters">
        <TextFilter name="session_id" label="Session id" />
        <TextFilter name="user_id" label="User id" />
        <AgentFilter />
        <ClearFilters filters={filters} />
      </div>
      <Card flush>
        <QueryTable
          label="Sessions"
          columns={columns}
          query={sessions}
          rowKey={(row) => row.session_id}
          to={(row) => sessionPath(row.session_id)}
          empty={<Empty icon={MessagesSquare} title={title} />}
        />
      </Card>
    </Page>
  );
}
