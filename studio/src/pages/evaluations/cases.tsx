import { useEffect } from 'react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { usePaged } from '../../api/queries';
import {
  CallPart,
  Card,
  Empty,
  formatDuration,
  Notice,
  QueryTable,
  Status,
  Tabs,
  TextPart,
  TextView,
  TimelineLink,
  useView,
} from '../../ui';
import type { Evaluation } from './figures';

export function Outcome({ result }: { result: Schemas['EvaluationCase'] }) {
  const { status, reason, output, run_id: runId, unsupported_claims: claims = [], judge_error: judgeError } = result;
  return (
    <div className="stack">
      <div className="row">
        <Status status={status} />
        {runId && (
          <span className="push">
            <TimelineLink runId={runId} />
          </span>
        )}
      </div>
      <TextPart title="Answer" text={output} />
      <TextPart title="Why it failed" text={reason} />
      {claims.length > 0 && (
        <Notice>
          <strong>Unsupported claims (model-judged)</strong>
          {claims.map((claim, index) => (
            <TextView key={index} text={claim} />
          ))}
        </Notice>
      )}
      {judgeError && <Notice tone="neutral">Not judged: {judgeError}</Notice>}
      {result.tool_calls.map((call, index) => (
        <CallPart key={index} call={call} />
      ))}
    </div>
  );
}

export function Cases({ evaluation: { id, status: progress } }: { evaluation: Evaluation }) {
  const view = useView();
  const status = view.get('status');
  const query = usePaged(
    ['evaluations', id, 'cases', status, progress],
    (cursor) => dataOf(api.GET('/evaluations/{id}/cases', { params: { path: { id }, query: { cursor, status } } })),
    { refetchInterval: progress === 'running' && 2000 },
  );
  const wanted = view.get('case');
  const chosen = wanted ? query.data?.find(({ position }) => String(position) === wanted) : query.data?.[0];
  // A link may name a case on a later page.
  const { hasNextPage, isFetching, isError, fetchNextPage } = query;
  useEffect(() => {
    if (wanted && !chosen && hasNextPage && !isFetching && !isError) void fetchNextPage();
  }, [wanted, chosen, hasNextPage, isFetching, isError, fetchNextPage]);
  const filter = (
    <Tabs
      variant="segments"
      label="Result"
      name="status"
      current={status ?? ''}
      options={{ '': 'All', passed: 'Passed', failed: 'Failed' }}
    />
  );
  return (
    <div className="split cases">
      <Card title="Cases" actions={filter} flush>
        <QueryTable
          label="Cases"
          query={query}
          rowKey={({ position }) => position}
          empty={<Empty title="No results" />}
          columns={[
            {
              header: 'Case',
              cell: (one) => (
                <Link
                  className="row-link"
                  to={view.link({ case: String(one.position) })}
                  aria-current={one === chosen}
                  replace
                  preventScrollReset
                >
                  {one.id}
                </Link>
              ),
            },
            { header: 'Input', grow: true, cell: ({ input }) => input },
            { header: 'Result', cell: (one) => <Status status={one.status} /> },
            { header: 'Latency', numeric: true, cell: (one) => formatDuration(one.latency_ms) },
          ]}
        />
      </Card>
      {chosen && (
        <Card title={`Case ${chosen.id}`} className="pinned">
          <TextPart title="Input" text={chosen.input} />
          <TextPart title="Expected" text={chosen.expected_output} />
          <Outcome result={chosen} />
        </Card>
      )}
    </div>
  );
}
