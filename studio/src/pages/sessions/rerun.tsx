import { useMutation } from '@tanstack/react-query';
import { RotateCw } from 'lucide-react';
import type { ReactNode } from 'react';
import { api, dataOf, type Schemas } from '../../api/client';
import {
  Badge,
  Button,
  CallPart,
  Card,
  Empty,
  ErrorState,
  Facts,
  formatCost,
  formatCount,
  RunError,
  RunStatus,
  Sources,
  TextPart,
  tokensOf,
} from '../../ui';
import { useTimeline } from '../runs/timeline';

function Side({ title, run, calls }: { title: string; run: Schemas['Run']; calls: Schemas['RehearsedCall'][] }) {
  const { usage } = run;
  return (
    <Card title={title} actions={<RunStatus run={run} />}>
      <Facts
        inline
        facts={{
          Tokens: formatCount(tokensOf(usage)),
          Cost: formatCost(usage.cost),
          Instructions: run.instructions_version && <code>{run.instructions_version}</code>,
        }}
      />
      <RunError run={run} />
      <TextPart title="Answer" text={run.content} />
      {calls.map((call, index) => (
        <CallPart key={index} call={call} />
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
      {timeline.data?.question && (
        <Card>
          <TextPart title="Question" text={timeline.data.question} masked={timeline.data.masked.includes('question')} />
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
