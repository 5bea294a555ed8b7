import { ChartNoAxesGantt } from 'lucide-react';
import { useEffect } from 'react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { stringifyJson } from '../../api/json';
import { usePaged } from '../../api/queries';
import {
  DataView,
  Card,
  Empty,
  formatDuration,
  JsonView,
  Loaded,
  More,
  Notice,
  Part,
  runPath,
  Status,
  Table,
  Tabs,
  TextView,
  useView,
} from '../../ui';
import type { Evaluation } from './figures';

export function Labelled({ label, text }: { label: string; text?: string }) {
  if (text === undefined) return null;
  return (
    <Part title={label} masked={text.includes('***')}>
      <TextView text={text} />
    </Part>
  );
}

export function Outcome({ result }: { result: Schemas['EvaluationCase'] }) {
  const { status, reason, output, run_id: runId, unsupported_claims: claims = [], judge_error: judgeError } = result;
  return (
    <div className="stack">
      <div className="row">
        <Status status={status} />
        {runId && (
          <Link className="row push" to={runPath(runId)}>
            <ChartNoAxesGantt /> Open the run
          </Link>
        )}
      </div>
      <Labelled label="Answer" text={output} />
      <Labelled label="Why it failed" text={reason} />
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
        <Part
          key={index}
          title={call.name}
          folded
          masked={stringifyJson(call).includes('***')}
          note={
            <span className="row">
              {call.source} <Status status={call.status} />
            </span>
          }
        >
          <JsonView value={call.arguments} />
          <DataView text={call.result} />
        </Part>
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
        <Loaded query={query}>
          {(cases) => (
            <Table
              label="Cases"
              rows={cases}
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
          )}
        </Loaded>
        <More query={query} />
      </Card>
      {chosen && (
        <Card title={`Case ${chosen.id}`}>
          <Labelled label="Input" text={chosen.input} />
          <Labelled label="Expected" text={chosen.expected_output} />
          <Outcome result={chosen} />
        </Card>
      )}
    </div>
  );
}
