import { useMutation, useQuery } from '@tanstack/react-query';
import { Play } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'react-router';
import { api, ApiError, dataOf, type Schemas } from '../../api/client';
import { useMe, useRoles } from '../../api/me';
import { queryClient } from '../../api/queries';
import {
  Button,
  CancelRun,
  Card,
  ErrorState,
  formatTime,
  Notice,
  RunError,
  RunStatus,
  TextPart,
  TextView,
  TimelineLink,
  useView,
} from '../../ui';
import { ApprovalDetail } from '../approvals/detail';
import type { Workflow } from './workflows';

type Run = Schemas['Run'];

export function RecentRuns({ agent, run }: { agent: string; run?: Run }) {
  const view = useView();
  const { data = [] } = useQuery({
    queryKey: ['workflow-runs', agent],
    queryFn: async () =>
      (await dataOf(api.GET('/runs', { params: { query: { agent, limit: 20, masked: true } } }))).items,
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
  const fixedUser = useMe().data?.user_id;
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
      void queryClient.invalidateQueries({ queryKey: ['workflow-runs'] });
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
          disabled={Boolean(fixedUser)}
          value={fixedUser ?? user}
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
  const mayApprove = useRoles().includes('approve');
  const playground = `/playground?${new URLSearchParams({ agent, session, user: user ?? '' })}`;
  return (
    <>
      <Card title="Run" actions={<RunStatus run={run} />}>
        <RunError run={run} />
        <TextPart title="Answer" text={run.content} />
        <div className="row wrap">
          <TimelineLink runId={id} />
          {run.stop_reason && <small className="faint">Stop reason: {run.stop_reason}</small>}
          <CancelRun run={run} />
        </div>
      </Card>
      {run.pending.map((pause) =>
        pause.kind === 'question' ? (
          <Notice key={pause.id}>
            <TextView text={pause.question ?? ''} /> <Link to={playground}>Answer in the playground</Link>
          </Notice>
        ) : mayApprove ? (
          <ApprovalDetail key={pause.id} id={pause.id} />
        ) : (
          <Notice key={pause.id}>
            <code>{pause.tool}</code> waits for a decision, which needs the approve role.
          </Notice>
        ),
      )}
    </>
  );
}
