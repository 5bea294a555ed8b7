import './evaluations.css';
import { FlaskConical, Plus } from 'lucide-react';
import { Link, Route, Routes } from 'react-router';
import { Card, Empty, formatCost, formatDuration, formatPercent, Page, QueryTable, Status, Time } from '../../ui';
import { Comparison } from './comparison';
import { evaluationPath, titleOf, useEvaluations } from './figures';
import { NewEvaluation } from './new';
import { Report } from './report';

function List() {
  const query = useEvaluations(3000);
  const start = (
    <Link className="button primary" to="/evaluations/new">
      <Plus /> New evaluation
    </Link>
  );
  return (
    <Page title="Evaluations" description="How an agent does on a file of cases." actions={start}>
      <Card flush>
        <QueryTable
          label="Evaluations"
          query={query}
          rowKey={({ id }) => id}
          to={({ id }) => evaluationPath(id)}
          empty={
            <Empty icon={FlaskConical} title="No evaluations yet">
              Upload cases to measure an agent.
            </Empty>
          }
          columns={[
            { header: 'Name', grow: true, cell: (one) => <strong>{titleOf(one)}</strong> },
            { header: 'Agent', cell: ({ agent }) => agent },
            { header: 'Status', cell: ({ status }) => <Status status={status} /> },
            {
              header: 'Cases',
              numeric: true,
              cell: ({ done, total }) => (done < total ? `${done} of ${total}` : total),
            },
            { header: 'Accuracy', numeric: true, cell: ({ report }) => formatPercent(report.accuracy) },
            { header: 'p95', numeric: true, cell: ({ report }) => formatDuration(report.p95_latency_ms) },
            { header: 'Cost', numeric: true, cell: ({ report }) => formatCost(report.cost) },
            { header: 'Started', numeric: true, cell: (one) => <Time at={one.created_at} /> },
          ]}
        />
      </Card>
    </Page>
  );
}

export default function Evaluations() {
  return (
    <Routes>
      <Route path="new" Component={NewEvaluation} />
      <Route path=":id" Component={Report} />
      <Route path=":id/compare/:baseline" Component={Comparison} />
      <Route path="*" Component={List} />
    </Routes>
  );
}
