import { DataView, Notice, Part, TextView } from '../../ui';
import type { Step } from './timeline';

const parts = [
  ['input', 'Asked', TextView],
  ['thinking', 'Reasoning', TextView],
  ['text', 'Said', TextView],
  ['arguments', 'Arguments', DataView],
  ['result', 'Observation', DataView],
] as const;

/** What went into a step, and what came out. */
export function StepContent({ step }: { step: Step }) {
  return (
    <>
      {step.error && <Notice tone="bad">{step.error}</Notice>}
      {step.status === 'unknown' && (
        <Notice>This write may have taken effect. Check the system behind the tool.</Notice>
      )}
      {parts.map(([field, title, View]) => {
        const text = step[field];
        return (
          text && (
            <Part key={field} title={title} masked={step.masked.includes(field)}>
              <View text={text} />
            </Part>
          )
        );
      })}
    </>
  );
}
