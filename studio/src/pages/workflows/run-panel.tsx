import { useMutation, useQuery } from '@tanstack/react-query';
import { ChartNoAxesGantt, Play, Square } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'react-router';
import { api, ApiError, dataOf, type Schemas } from '../../api/client';
import { useRoles } from '../../api/me';
import { queryClient } from '../../api/queries';
import { Button, Card, ErrorState, formatTime, Notice, runPath, Status, TextView, useView } from '../../ui';
import { ApprovalCard } from '../approvals/approval-card';
import type { Workflow } from './workflows';

type Run = Schemas['Run'];

const refresh = () => queryClient.invalidateQueries({ queryKey: ['workflow-runs'] });

export function useRun(id = '') {
  return useQuery({
    queryKey: ['workflow-runs', 'one', id],
    queryFn: () => dataOf(api.GET('/runs/{id}', { params: { path: { id } } })),
    enabled: id !== '',
    refetchInterval: ({ state: { data } }) =>
      !data || data.finished_at ? false : data.status === 'waiting' ? 3000 : 500,
  });
}

export function RecentRuns({ agent, run }: { agent: string; run?: Run }) {
  const view = useView();
  const { data = [] } = useQuery({
    queryKey: ['workflow-runs', 'recent', agent],
    queryFn: async () => (await dataOf(api.GET('/runs', { params: { query: { agent, limit: 20 } } }))).items,
    refetchInterval: 10_000,
  });
  const runs = new Map([...data, ...(run ? [run] : [])].map((one) => [one.run_id, one]));
  return (
    <select
      aria-label="Recent runs"
      value={run?.run_id ?? ''}
      onChange={({ target }) => view.set({ run: target.value })}
    >
      <option value="">{runs.size > 0 ? 'Show a recent run…' : 'No runs yet'}</option>
      {Array.from(runs, ([id, one]) => (
        <option key={id} value={id}>
          {formatTime(one.created_at)}, {one.status}
        </option>
      ))}
    </select>
  );
}

export function Start({ workflow: { name, internal } }: { workflow: Workflow }) {
  const view = useView();
  const [content, setContent] = useState('');
  const [user, setUser] = useState('');
  const start = useMutation({
    mutationFn: () =>
      dataOf(
        api.POST('/agent/query', {
          body: { agent: name, content, user_id: user.trim() || undefined, wait_seconds: 0 },
        }),
      ).catch((error: unknown) => {
        if (error instanceof ApiError && error.envelope?.data) return error.envelope.data;
        throw error;
      }),
    onSuccess(run) {
      view.set({ run: run.run_id });
      void refresh();
    },
  });
  if (!useRoles().includes('invoke')) return <Notice tone="neutral">Starting a run needs the invoke role.</Notice>;
  if (internal) return <Notice tone="neutral">It is internal, so only other agents can ask it.</Notice>;
  return (
    <Card>
      <textarea
        aria-label="Message"
        rows={2}
        placeholder={`Message ${name}`}
        value={content}
        onChange={({ target }) => setContent(target.value)}
      />
      <div className="row fill">
        <input
          aria-label="User"
          placeholder="User (optional)"
          value={user}
          onChange={({ target }) => setUser(target.value)}
        />
        <Button
          variant="primary"
          icon={Play}
          disabled={!content.trim()}
          busy={start.isPending}
          onClick={() => start.mutate()}
        >
          Run
        </Button>
      </div>
      <ErrorState error={start.error} />
    </Card>
  );
}

export function RunPanel({ run }: { run: Run }) {
  const { run_id: id, agent, session_id: session, user_id: user } = run;
  const stop = useMutation({
    mutationFn: () => api.POST('/runs/{id}/cancel', { params: { path: { id } } }),
    onSuccess: refresh,
  });
  const playground = `/playground?${new URLSearchParams({ agent, session, user: user ?? '' })}`;
  return (
    <>
      <Card title="Run" actions={<Status status={run.status} />}>
        {run.error && <Notice tone="bad">{run.error.message}</Notice>}
        {run.content && <TextView text={run.content} />}
        <ErrorState error={stop.error} />
        <div className="row">
          <Link className="row" to={runPath(id)}>
            <ChartNoAxesGantt /> Waterfall
          </Link>
          {run.stop_reason && <small className="faint">Stop reason: {run.stop_reason}</small>}
          <span className="push">
            {!run.finished_at && (
              <Button icon={Square} busy={stop.isPending} onClick={() => stop.mutate()}>
                Stop
              </Button>
            )}
          </span>
        </div>
      </Card>
      {run.pending.map((pause) =>
        pause.kind === 'question' ? (
          <Notice key={pause.id}>
            <TextView text={pause.question ?? ''} /> <Link to={playground}>Answer in the playground</Link>
          </Notice>
        ) : (
          <ApprovalCard key={pause.id} approval={pause} onDecided={() => void refresh()} />
        ),
      )}
    </>
  );
}
