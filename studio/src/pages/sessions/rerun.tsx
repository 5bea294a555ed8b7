import { useMutation } from '@tanstack/react-query';
import { RotateCw } from 'lucide-react';
import type { ReactNode } from 'react';
import { api, dataOf, type Schemas } from '../../api/client';
import {
  Badge,
  Button,
  Card,
  DataView,
  Empty,
  ErrorState,
  Facts,
  formatCost,
  formatCount,
  JsonView,
  looksMasked,
  Notice,
  Part,
  Sources,
  Status,
  TextView,
} from '../../ui';
import { useTimeline } from '../runs/timeline';

function Side({ title, run, calls }: { title: string; run: Schemas['Run']; calls: Schemas['RehearsedCall'][] }) {
  const { usage } = run;
  return (
    <Card title={title} actions={<Status status={run.status} />}>
      <Facts
        inline
        facts={{
          Tokens: formatCount(usage.input_tokens + usage.output_tokens),
          Cost: formatCost(usage.cost),
          Instructions: run.instructions_version && <code>{run.instructions_version}</code>,
        }}
      />
      {run.error && <Notice tone="bad">{run.error.message}</Notice>}
      {run.content && (
        <Part title="Answer" masked={looksMasked(run.content)}>
          <TextView text={run.content} />
        </Part>
      )}
      {calls.map((call, index) => (
        <Part
          key={index}
          title={call.name}
          note={
            <span className="row">
              {call.source && <Badge tone={call.source === 'missing' ? 'warning' : 'neutral'}>{call.source}</Badge>}
              <Status status={call.status} />
            </span>
          }
        >
          <JsonView value={call.arguments} />
          <Part title="Observation" masked={looksMasked(call.result)} folded>
            <DataView text={call.result} />
          </Part>
        </Part>
      ))}
      <Sources sources={run.sources} />
    </Card>
  );
}

function Verdict({ same, what }: { same: boolean; what: string }) {
  return <Badge tone={same ? 'good' : 'warning'}>{`${same ? 'Same' : 'Different'} ${what}`}</Badge>;
}

export function Rerun({ runId: id, turn }: { runId: string; turn: ReactNode }) {
  const timeline = useTimeline(id);
  const rerun = useMutation({ mutationFn: () => dataOf(api.POST('/runs/{id}/rerun', { params: { path: { id } } })) });
  const { data } = rerun;
  return (
    <>
      <div className="row wrap">
        {turn}
        <Button variant="primary" icon={RotateCw} busy={rerun.isPending} onClick={() => rerun.mutate()}>
          Re-run against today’s agent
        </Button>
        {data && (
          <span className="row push">
            <Verdict same={data.same_answer} what="answer" />
            <Verdict same={data.same_calls} what="tool calls" />
          </span>
        )}
      </div>
      <ErrorState error={rerun.error ?? timeline.error} />
      {timeline.data && (
        <Card>
          <Part title="Question" masked={timeline.data.masked.includes('question')}>
            <TextView text={timeline.data.question} />
          </Part>
        </Card>
      )}
      {data ? (
        <div className="columns">
          <Side title="Original" run={data.original} calls={data.original_calls} />
          <Side title="Today" run={data.rerun} calls={data.rerun_calls} />
        </div>
      ) : (
        <Empty icon={RotateCw} title="See what the agent would answer today">
          The model is asked again and gets the recorded tool results. Nothing is written, and the session stays as it
          is.
        </Empty>
      )}
    </>
  );
}
