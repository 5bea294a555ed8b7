import { Network } from 'lucide-react';
import { Button, Field, JsonView } from '../../../ui';
import { asGraph, type Definition } from './definition';
import { placesOf } from './draft';
import { ExpressionSetting, messagesAt, numberOf, Setting } from './fields';
import type { FormProps } from './node-form';

const edited = ['description', 'stop_when', 'graph', 'pipeline', 'debate'];

export function WorkflowForm({ name, definition, parts, problems, change }: FormProps & { name: string }) {
  const { description, stop_when: stopWhen, debate, pipeline } = definition;
  const set = (changes: Definition) =>
    change(() => ({ definition: { ...definition, ...changes } }), String(Object.keys(changes)));
  const kept = Object.entries(definition).filter(([key]) => !edited.includes(key));
  const convert = () => change(() => ({ definition: asGraph(definition), places: placesOf(asGraph(definition)) }));
  const agents = new Set(
    [...parts.filter(({ kind }) => kind === 'agent').map((part) => part.name), debate?.judge ?? []].flat(),
  );
  return (
    <>
      <Setting
        label="Workflow name"
        value={name}
        problem={messagesAt(problems, 'name')}
        onChange={(text = '') => change(() => ({ name: text }), 'name')}
      />
      <Setting label="Description" value={description} onChange={(text) => set({ description: text })} />
      {debate ? (
        <>
          <Field label="Judge">
            <select
              value={debate.judge ?? ''}
              onChange={({ target }) => set({ debate: { ...debate, judge: target.value || undefined } })}
            >
              <option value="">None</option>
              {Array.from(agents, (agent) => (
                <option key={agent}>{agent}</option>
              ))}
            </select>
          </Field>
          <Setting
            label="Most rounds"
            placeholder="3"
            value={debate.max_rounds}
            problem={messagesAt(problems, 'debate.max_rounds')}
            onChange={(text) => set({ debate: { ...debate, max_rounds: numberOf(text) } })}
          />
        </>
      ) : (
        <ExpressionSetting
          label="Stop when"
          placeholder="Never"
          hint="Tried after each node, with its result as output."
          value={stopWhen}
          problem={messagesAt(problems, 'stop_when')}
          onChange={(text) => set({ stop_when: text })}
        />
      )}
      {pipeline && (
        <div className="field">
          <Button icon={Network} onClick={convert}>
            Turn into a graph
          </Button>
          <small>For branches, conditions and input mappings.</small>
        </div>
      )}
      {kept.length > 0 && (
        <div className="field">
          <h3>Kept as they are</h3>
          <JsonView value={Object.fromEntries(kept)} />
        </div>
      )}
    </>
  );
}
