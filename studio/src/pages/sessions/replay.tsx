import { ChevronLeft, ChevronRight, User } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Schemas } from '../../api/client';
import { Button, Card, formatDuration, Loaded, Notice, Status, TextPart, useView } from '../../ui';
import { StepContent } from '../runs/step-content';
import { kindOf, type Step, useTimeline } from '../runs/timeline';
import { Entry } from './entry';

const reveal = (element: HTMLElement | null) => element?.scrollIntoView({ block: 'nearest' });

/** A step with parts does not give its outcome away, since they lead up to it. */
function Replayed({ step, hasParts }: { step: Step; hasParts: boolean }) {
  const { title, icon, color } = kindOf(step);
  return (
    <Entry icon={icon} color={color} depth={step.depth}>
      <div className="row">
        <strong>{title}</strong>
        <span className="muted truncate">{step.name}</span>
        {step.status !== 'ok' && <Status status={step.status} />}
        <small className="faint push nowrap">at {formatDuration(step.start_ms)}</small>
      </div>
      <StepContent step={hasParts ? { ...step, text: undefined, result: undefined } : step} />
    </Entry>
  );
}

function Player({
  timeline: { run, steps, question, masked },
  turn,
}: {
  timeline: Schemas['Timeline'];
  turn: ReactNode;
}) {
  const view = useView();
  const shown = steps.findIndex(({ id }) => id === view.get('step')) + 1;
  const show = (count: number) => view.set({ step: steps[count - 1]?.id });
  const parents = new Set(steps.map((step) => step.parent_id));
  return (
    <>
      <div className="row wrap player">
        {turn}
        <Button icon={ChevronLeft} aria-label="Previous step" disabled={shown === 0} onClick={() => show(shown - 1)} />
        <Button
          icon={ChevronRight}
          aria-label="Next step"
          disabled={shown === steps.length}
          onClick={() => show(shown + 1)}
        />
        <input
          type="range"
          aria-label="Step"
          max={steps.length}
          value={shown}
          onChange={(event) => show(event.target.valueAsNumber)}
        />
        <span className="muted numeric" role="status">
          Step {shown} of {steps.length}
        </span>
      </div>
      <Card flush>
        <div className="turn">
          <ol>
            <Entry icon={User}>
              <TextPart title="Question" text={question} masked={masked.includes('question')} />
            </Entry>
            {steps.slice(0, shown).map((step) => (
              <Replayed key={step.id} step={step} hasParts={parents.has(step.id)} />
            ))}
          </ol>
          {shown === steps.length && (
            <Notice tone={run.error ? 'bad' : 'neutral'}>
              {run.error?.message ?? `That was the last step. The run is ${run.status}.`}
            </Notice>
          )}
          <span key={shown} ref={reveal} />
        </div>
      </Card>
    </>
  );
}

export function Replay({ runId, turn }: { runId: string; turn: ReactNode }) {
  return <Loaded query={useTimeline(runId)}>{(timeline) => <Player timeline={timeline} turn={turn} />}</Loaded>;
}
