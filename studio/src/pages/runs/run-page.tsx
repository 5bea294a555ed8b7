import { useMutation } from '@tanstack/react-query';
import { History, RotateCw, Square } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api, type Schemas } from '../../api/client';
import { useMe } from '../../api/me';
import {
  Attachments,
  Badge,
  Button,
  Card,
  Empty,
  ErrorState,
  Facts,
  formatCost,
  formatCount,
  Id,
  JsonView,
  Loaded,
  looksMasked,
  Notice,
  Page,
  Part,
  PromptTokens,
  sessionPath,
  Sources,
  Status,
  TextView,
  Time,
  useView,
} from '../../ui';
import { LogLines } from '../logs/log-lines';
import { StepContent } from './step-content';
import { isUnfinished, kindOf, type Step, useTimeline } from './timeline';
import { formatExactly, Waterfall } from './waterfall';

type Timeline = Schemas['Timeline'];

function usageFacts(usage: Schemas['Usage'] | undefined) {
  if (!usage) return {};
  const tokens = `${formatCount(usage.input_tokens)} in, ${formatCount(usage.output_tokens)} out`;
  return {
    Tokens: usage.estimated ? `about ${tokens}` : tokens,
    Cost: typeof usage.cost === 'number' && formatCost(usage.cost),
  };
}

function StepDetail({ step }: { step: Step }) {
  return (
    <Card
      title={`${kindOf(step).title}: ${step.name}`}
      actions={<Status status={step.status} />}
      className="step-detail"
    >
      <Facts
        facts={{
          Agent: step.agent,
          Time: `${formatExactly(step.duration_ms)}, from ${formatExactly(step.start_ms)}`,
          ...usageFacts(step.usage),
          'Decided by': step.decided_by,
        }}
      />
      <StepContent step={step} />
      {step.prompt && (
        <Part title="Prompt tokens" note="estimated">
          <PromptTokens prompt={step.prompt} />
        </Part>
      )}
    </Card>
  );
}

function Exchange({ timeline: { run, question, masked } }: { timeline: Timeline }) {
  return (
    <Card>
      <Part title="Question" masked={masked.includes('question')}>
        <TextView text={question} />
      </Part>
      {run.content && (
        <Part title="Answer" masked={masked.includes('run') && looksMasked(run.content)}>
          {run.structured ? <JsonView value={run.structured} /> : <TextView text={run.content} />}
        </Part>
      )}
      <Attachments attachments={run.attachments} />
      {run.sources.length > 0 && (
        <Part title="Sources" note={run.sources.length} folded>
          <Sources sources={run.sources} />
        </Part>
      )}
      {Object.keys(run.metadata).length > 0 && (
        <Part title="Metadata" folded>
          <JsonView value={run.metadata} />
        </Part>
      )}
    </Card>
  );
}

function Run({ timeline }: { timeline: Timeline }) {
  const { run, steps } = timeline;
  const chosen = useView().get('step');
  // What went wrong comes first, and else the step that gave the answer.
  const step =
    steps.find(({ id }) => id === chosen) ??
    steps.findLast(({ status }) => status === 'error' || status === 'unknown') ??
    steps.at(-1);
  return (
    <>
      <Facts
        inline
        facts={{
          Agent: run.agent,
          Started: <Time at={run.created_at} milliseconds />,
          Duration: formatExactly(timeline.duration_ms),
          ...usageFacts(run.usage),
          User: run.user_id,
          Session: <Link to={sessionPath(run.session_id)}>{run.session_id}</Link>,
          Trace: <Id id={run.trace_id} />,
        }}
      />
      {run.error && (
        <Notice tone="bad">
          <strong>{run.error.error}</strong> {run.error.message}
        </Notice>
      )}
      {run.pending.map(({ id, kind, tool, question }) => (
        <Notice key={id}>
          {kind === 'approval' ? (
            <>
              <code>{tool}</code> waits for a decision in the <Link to="/approvals">approval inbox</Link>.
            </>
          ) : (
            `The agent asked: ${question ?? ''}`
          )}
        </Notice>
      ))}
      <div className="split">
        <div className="stack">
          <Exchange timeline={timeline} />
          <Card title="Timeline" flush>
            {step ? <Waterfall timeline={timeline} selected={step.id} /> : <Empty title="No step has run" />}
          </Card>
        </div>
        {step && <StepDetail key={step.id} step={step} />}
      </div>
      <Card title="Log lines" actions={<Link to={`/logs?trace_id=${run.trace_id}`}>Whole trace</Link>} flush>
        <LogLines filters={{ run_id: run.run_id }} />
      </Card>
    </>
  );
}

export function RunPage() {
  const { id = '' } = useParams();
  const timeline = useTimeline(id);
  const cancel = useMutation({
    mutationFn: () => api.POST('/runs/{id}/cancel', { params: { path: { id } } }),
    onSettled: () => timeline.refetch(),
  });
  const run = timeline.data?.run;
  const fixedUser = useMe().data?.user_id;
  const anothers = Boolean(fixedUser) && fixedUser !== run?.user_id;
  const actions = run && (
    <>
      <Link className="button" to={sessionPath(run.session_id, { view: 'replay', run: id })}>
        <History /> Replay
      </Link>
      {isUnfinished(run) ? (
        <Button
          variant="danger"
          icon={Square}
          busy={cancel.isPending}
          disabled={anothers}
          title={anothers ? "Cancelling another user's run needs an API key" : undefined}
          onClick={() => confirm('Cancel this run?') && cancel.mutate()}
        >
          Cancel run
        </Button>
      ) : (
        <Link className="button" to={sessionPath(run.session_id, { view: 'rerun', run: id })}>
          <RotateCw /> Re-run
        </Link>
      )}
    </>
  );
  const badge = run && (
    <>
      <Status status={run.status} />
      {run.degraded && <Badge tone="warning">degraded</Badge>}
    </>
  );
  return (
    <Page title={id} parent={{ title: 'Runs', to: '/runs' }} badge={badge} actions={actions}>
      <ErrorState error={cancel.error} />
      <Loaded query={timeline}>{(data) => <Run timeline={data} />}</Loaded>
    </Page>
  );
}
