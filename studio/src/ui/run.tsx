import { useMutation } from '@tanstack/react-query';
import { ChartNoAxesGantt, Square } from 'lucide-react';
import { Link } from 'react-router';
import { api, type Schemas } from '../api/client';
import { useMe } from '../api/me';
import { queryClient } from '../api/queries';
import { Badge, Status } from './badge';
import { Button } from './controls';
import { runPath, sessionPath } from './links';
import { ErrorState, Notice } from './states';

type Run = Schemas['Run'];

export const tokensOf = (usage: Record<'input_tokens' | 'output_tokens', number>) =>
  usage.input_tokens + usage.output_tokens;

export const durationOf = ({ created_at: start, finished_at: end }: Run) =>
  end ? Date.parse(end) - Date.parse(start) : null;

/** A completed run may still need a look. */
export function RunStatus({ run }: { run: Run }) {
  return (
    <span className="row run-status">
      <Status status={run.status} />
      {run.degraded && <Badge tone="warning">degraded</Badge>}
      {run.tool_calls.some(({ status }) => status === 'unknown') && <Badge tone="warning">unknown write</Badge>}
    </span>
  );
}

export function RunError({ run: { error } }: { run: Run }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <strong>{error.error}</strong> {error.message}
    </Notice>
  );
}

export function TimelineLink({ runId }: { runId: string }) {
  return (
    <Link className="row timeline-link" to={runPath(runId)}>
      <ChartNoAxesGantt /> Timeline
    </Link>
  );
}

export function SessionLink({ id }: { id: string }) {
  return (
    <Link className="session-link truncate" to={sessionPath(id)} title={id}>
      {id}
    </Link>
  );
}

export function CancelRun({ run: { run_id: id, user_id: owner, finished_at: finished } }: { run: Run }) {
  const user = useMe().data?.user_id;
  const cancel = useMutation({
    mutationFn: () => api.POST('/runs/{id}/cancel', { params: { path: { id } } }),
    onSettled: () => queryClient.invalidateQueries({ queryKey: ['timeline', id] }),
  });
  if (finished) return null;
  const anothers = Boolean(user) && user !== owner;
  const onClick = () => confirm('Cancel this run?') && cancel.mutate();
  return (
    <>
      <Button
        variant="danger"
        icon={Square}
        busy={cancel.isPending}
        disabled={anothers}
        title={anothers ? 'Cancelling another user’s run needs an API key' : undefined}
        onClick={onClick}
      >
        Cancel run
      </Button>
      <ErrorState error={cancel.error} />
    </>
  );
}
