import { History, RotateCw } from 'lucide-react';
import { Link, useParams } from 'react-router';
import type { Schemas } from '../../api/client';
import {
  Attachments,
  CancelRun,
  Card,
  Empty,
  Facts,
  formatCost,
  formatCount,
  formatDuration,
  Id,
  JsonView,
  Loaded,
  looksMasked,
  Notice,
  Page,
  Part,
  plural,
  PromptTokens,
  RunError,
  RunStatus,
  SessionLink,
  sessionPath,
  Sources,
  Status,
  TextPart,
  Time,
  useView,
} from '../../ui';
import { LogLines } from '../logs/log-lines';
import { StepContent } from './step-content';
import { kindOf, type Step, useTimeline } from './timeline';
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
    <Card title={`${kindOf(step).title}: ${step.name}`} actions={<Status status={step.status} />} className="pinned">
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

function Exchange({ timeline: { run, question, question_attachments: sent, masked } }: { timeline: Timeline }) {
  return (
    <Card>
      <TextPart title="Question" text={question} masked={masked.includes('question')} />
      <Attachments attachments={sent} />
      {run.structured ? (
        <Part title="Answer" masked={looksMasked(run.structured)}>
          <JsonView value={run.structured} />
        </Part>
      ) : (
        <TextPart title="Answer" text={run.content} />
      )}
      <Attachments attachments={run.attachments} />
      {run.sources.length > 0 && (
        <Part title="Sources" note={run.sources.length} folded>
          <Sources sources={run.sources} />
        </Part>
      )}
      {Object.keys(run.metadata).length > 0 && (
        <Part title="Metadata" masked={looksMasked(run.metadata)} folded>
          <JsonView value={run.metadata} />
        </Part>
      )}
    </Card>
  );
}

/** What a status of `completed` would hide. */
function Incidents({ steps }: { steps: Step[] }) {
  const view = useView();
  return steps.map(({ id, kind, name, status, duration_ms: duration }) => {
    const link = (text: string) => (
      <Link to={view.link({ step: id })} replace preventScrollReset>
        {text}
      </Link>
    );
    if (status === 'unknown')
      return <Notice key={id}>Whether {link(name)} took effect is unknown. Check the system behind the tool.</Notice>;
    if (kind !== 'wait' || name !== 'recovery') return null;
    return (
      <Notice key={id} tone="neutral">
        This run was {link('interrupted')} for {formatDuration(duration)}, as when its replica crashes or shuts down.{' '}
        {status === 'running' ? 'It waits for a replica to take it on.' : 'It went on from its last stored step.'}
      </Notice>
    );
  });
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
          Session: <SessionLink id={run.session_id} />,
          Trace: <Id id={run.trace_id} />,
        }}
      />
      <RunError run={run} />
      <Incidents steps={steps} />
      {run.pending.map(({ id, kind, tool, question }) => (
        <Notice key={id}>
          {kind === 'approval' ? (
            <>
              <code>{tool}</code> waits for a decision in the <Link to={`/approvals/${id}`}>approval inbox</Link>.
            </>
          ) : (
            `The agent asked: ${question ?? ''}`
          )}
        </Notice>
      ))}
      <div className="split">
        <div className="stack">
          <Exchange timeline={timeline} />
          <Card title="Timeline" actions={<small className="faint">{plural(steps.length, 'step')}</small>} flush>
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
  const run = timeline.data?.run;
  const actions = run && (
    <>
      <Link className="button" to={sessionPath(run.session_id, { view: 'replay', run: id })}>
        <History /> Replay
      </Link>
      <CancelRun run={run} />
      {run.finished_at && (
        <Link className="button" to={sessionPath(run.session_id, { view: 'rerun', run: id })}>
          <RotateCw /> Re-run
        </Link>
      )}
    </>
  );
  return (
    <Page title={id} parent={{ title: 'Runs', to: '/runs' }} badge={run && <RunStatus run={run} />} actions={actions}>
      <Loaded query={timeline}>{(data) => <Run timeline={data} />}</Loaded>
    </Page>
  );
}
