import { useMutation, useQuery } from '@tanstack/react-query';
import { Square, Trash2 } from 'lucide-react';
import { useNavigate, useParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import {
  Button,
  ErrorState,
  formatCost,
  formatCount,
  formatDuration,
  formatPercent,
  formatTime,
  Loaded,
  Notice,
  Page,
  plural,
  Stat,
  Status,
  tokensOf,
} from '../../ui';
import { Cases } from './cases';
import { type Evaluation, evaluationPath, parent, titleOf, useEvaluations } from './figures';

function judged({ report: { hallucination }, judge }: Evaluation): string {
  if (!judge) return 'Not measured: no judge model';
  if (!hallucination) return 'Not measured: nothing was judged';
  const { claims, unsupported_claims: unsupported, unjudged_cases: unjudged } = hallucination;
  const left = unjudged > 0 ? `; ${plural(unjudged, 'case')} not judged` : '';
  return `Model-judged by ${judge}: ${unsupported} of ${plural(claims, 'claim')}${left}`;
}

function Figures({ evaluation }: { evaluation: Evaluation }) {
  const { report, done } = evaluation;
  return (
    <div className="stats">
      <Stat
        label="Accuracy"
        value={formatPercent(report.accuracy)}
        note={`${formatCount(report.passed)} of ${plural(done, 'case')} passed`}
      />
      <Stat label="Hallucination rate" value={formatPercent(report.hallucination?.rate)} note={judged(evaluation)} />
      <Stat
        label="Tool success rate"
        value={formatPercent(report.tool_success_rate)}
        note={plural(report.tool_calls, 'call')}
      />
      <Stat
        label="Mean latency"
        value={formatDuration(report.mean_latency_ms)}
        note={`p95 ${formatDuration(report.p95_latency_ms)}`}
      />
      <Stat label="Cost" value={formatCost(report.cost)} note={plural(tokensOf(report), 'token')} />
    </div>
  );
}

export function Report() {
  const { id = '' } = useParams();
  const navigate = useNavigate();
  const options = { params: { path: { id } } };
  const query = useQuery({
    queryKey: ['evaluations', id],
    queryFn: () => dataOf(api.GET('/evaluations/{id}', { params: { path: { id } } })),
    refetchInterval: ({ state }) => state.data?.status === 'running' && 1000,
  });
  const others = useEvaluations().data?.filter((other) => other.id !== id) ?? [];
  const cancel = useMutation({
    mutationFn: () => api.POST('/evaluations/{id}/cancel', options),
    onSuccess: () => query.refetch(),
  });
  const remove = useMutation({
    mutationFn: () => api.DELETE('/evaluations/{id}', options),
    onSuccess: () => navigate(parent.to, { replace: true }),
  });
  const { data } = query;
  const actions = data && (
    <>
      {others.length > 0 && (
        <select
          className="compare-with"
          aria-label="Compare with"
          value=""
          onChange={({ target }) => void navigate(`${evaluationPath(id)}/compare/${target.value}`)}
        >
          <option value="">Compare with…</option>
          {others.map((other) => (
            <option key={other.id} value={other.id}>
              {titleOf(other)}, {formatTime(other.created_at)}
            </option>
          ))}
        </select>
      )}
      {data.status === 'running' && (
        <Button icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate()}>
          Stop
        </Button>
      )}
      <Button
        variant="danger"
        icon={Trash2}
        busy={remove.isPending}
        onClick={() => confirm('Delete this evaluation and its results?') && remove.mutate()}
      >
        Delete
      </Button>
    </>
  );
  return (
    <Page
      title={data ? titleOf(data) : 'Evaluation'}
      parent={parent}
      badge={data && <Status status={data.status} />}
      description={
        data &&
        `Agent ${data.agent} · ${data.match} matching · writes ${data.run_writes ? 'really run' : 'simulated'} · ${formatTime(data.created_at)}`
      }
      actions={actions}
    >
      <ErrorState error={cancel.error ?? remove.error} />
      <Loaded query={query}>
        {(evaluation) => (
          <>
            {evaluation.reason && <Notice>{evaluation.reason}</Notice>}
            {evaluation.done < evaluation.total && (
              <div className="field">
                <progress aria-label="Progress" value={evaluation.done} max={evaluation.total} />
                <small>
                  {evaluation.done} of {plural(evaluation.total, 'case')} done. The figures cover only those.
                </small>
              </div>
            )}
            <Figures evaluation={evaluation} />
            <Cases evaluation={evaluation} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
