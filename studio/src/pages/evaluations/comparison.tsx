import { useQuery } from '@tanstack/react-query';
import { ArrowLeftRight } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { Badge, Card, formatPercent, Loaded, Notice, Page, plural, Status, Table, TextPart, Time } from '../../ui';
import { Outcome } from './cases';
import { type Evaluation, evaluationPath, figures, parent, titleOf } from './figures';

function Side({ role, evaluation }: { role: string; evaluation: Evaluation }) {
  return (
    <div className="stat" role="group" aria-label={role}>
      <span className="muted">{role}</span>
      <div className="row">
        <Link className="truncate" to={evaluationPath(evaluation.id)}>
          {titleOf(evaluation)}
        </Link>
        <Status status={evaluation.status} />
      </div>
      <small className="muted">
        {evaluation.agent} · {plural(evaluation.done, 'case')} · <Time at={evaluation.created_at} />
      </small>
    </div>
  );
}

function Change({ figure, difference }: Schemas['EvaluationDifference']) {
  const known = figures[figure];
  if (difference === undefined || !known) return '–';
  if (difference === 0) return <span className="faint">same</span>;
  const gain = difference * known.better;
  const size = known.format(Math.abs(difference));
  return (
    <Badge tone={gain > 0 ? 'good' : gain < 0 ? 'bad' : 'neutral'}>
      {difference > 0 ? '+' : '−'}
      {known.format === formatPercent ? size.replace('%', ' points') : size}
    </Badge>
  );
}

function Changed({ title, cases }: { title: string; cases: Schemas['ChangedCase'][] }) {
  return (
    <Card title={`${title}: ${plural(cases.length, 'case')}`} flush>
      {cases.map(({ id, baseline, candidate }) => (
        <details key={id} className="changed" open={cases.length <= 3}>
          <summary className="truncate">
            <strong>{id}</strong> <span className="muted">{candidate.input}</span>
          </summary>
          <div className="stack">
            <TextPart title="Expected" text={candidate.expected_output} />
            <div className="columns">
              <Card title="Baseline">
                <Outcome result={baseline} />
              </Card>
              <Card title="Candidate">
                <Outcome result={candidate} />
              </Card>
            </div>
          </div>
        </details>
      ))}
    </Card>
  );
}

export function Comparison() {
  const { id = '', baseline: baselineId = '' } = useParams();
  const query = useQuery({
    queryKey: ['evaluations', id, 'compare', baselineId],
    queryFn: () =>
      dataOf(api.GET('/evaluations/{id}/compare/{baseline_id}', { params: { path: { id, baseline_id: baselineId } } })),
  });
  const swap = (
    <Link className="button" to={`${evaluationPath(baselineId)}/compare/${encodeURIComponent(id)}`}>
      <ArrowLeftRight /> Swap
    </Link>
  );
  return (
    <Page title="Comparison" parent={parent} actions={swap}>
      <Loaded query={query}>
        {({ baseline, candidate, differences, fixed, broken, only_in_baseline: dropped, only_in_candidate: added }) => (
          <>
            <div className="stats">
              <Side role="Baseline" evaluation={baseline} />
              <Side role="Candidate" evaluation={candidate} />
            </div>
            {dropped + added > 0 && (
              <Notice>
                The cases differ: {dropped} only in the baseline, and {added} only in the candidate.
              </Notice>
            )}
            <Card flush>
              <Table
                label="Figures"
                rows={differences.flatMap((row) => {
                  const figure = figures[row.figure];
                  return figure ? [{ row, ...figure }] : [];
                })}
                rowKey={({ label }) => label}
                columns={[
                  { header: 'Figure', cell: ({ label }) => label },
                  { header: 'Baseline', numeric: true, cell: ({ row, format }) => format(row.baseline) },
                  { header: 'Candidate', numeric: true, cell: ({ row, format }) => format(row.candidate) },
                  { header: 'Change', numeric: true, cell: ({ row }) => <Change {...row} /> },
                ]}
              />
            </Card>
            {broken.length > 0 && <Changed title="Broken" cases={broken} />}
            {fixed.length > 0 && <Changed title="Fixed" cases={fixed} />}
            {broken.length + fixed.length === 0 && <span className="muted">No case has another result.</span>}
          </>
        )}
      </Loaded>
    </Page>
  );
}
