import { DataView, Notice, Part, TextView } from '../../ui';
import type { Step } from './timeline';

const parts = [
  ['input', 'Asked', TextView],
  ['thinking', 'Reasoning', TextView],
  ['text', 'Said', TextView],
  ['arguments', 'Arguments', DataView],
  ['result', 'Observation', DataView],
] as const;

/** What went into a step, and what came out. A retrieval's result has one passage on each line. */
export function StepContent({ step }: { step: Step }) {
  return (
    <>
      {step.error && <Notice tone="bad">{step.error}</Notice>}
      {step.status === 'unknown' && <Notice>This write may have taken effect.</Notice>}
      {parts.map(([field, title, View]) => {
        const text = step[field];
        return (
          text && (
            <Part key={field} title={title} masked={step.masked.includes(field)}>
              {(field === 'result' && step.kind === 'retrieval' ? text.split('\n') : [text]).map((piece, index) => (
                <View key={index} text={piece} />
              ))}
            </Part>
          )
        );
      })}
    </>
  );
}
