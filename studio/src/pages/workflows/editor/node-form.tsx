import { ArrowDown, ArrowUp } from 'lucide-react';
import { useState } from 'react';
import { Button, CommitInput, Field } from '../../../ui';
import {
  changed,
  type Definition,
  needsOf,
  type NodeSettings,
  nodesOf,
  type Part,
  pictureOf,
  renamed,
  rowOf,
  settingsOf,
  variablesOf,
  wired,
  withRow,
} from './definition';
import type { Change } from './draft';
import { ExpressionSetting, InputMapping, messagesAt, numberOf, type Problem, Setting, variablesList } from './fields';

export interface FormProps {
  definition: Definition;
  parts: readonly Part[];
  problems: readonly Problem[];
  change: Change;
}

interface Props extends FormProps {
  id: string;
  choose: (id: string) => void;
}

function Order({ id, definition, change, choose, row }: Props & { row: string[] }) {
  const index = pictureOf(definition).boxes.findIndex((box) => box.id === id);
  const move = (to: number) => ({
    disabled: !(index in row && to in row),
    onClick() {
      const next = withRow(definition, row.with(index, row[to] ?? '').with(to, row[index] ?? ''));
      change(() => ({ definition: next }));
      choose(pictureOf(next).boxes[to]?.id ?? '');
    },
  });
  return (
    <div className="row">
      <Button icon={ArrowUp} {...move(index - 1)}>
        Earlier
      </Button>
      <Button icon={ArrowDown} {...move(index + 1)}>
        Later
      </Button>
    </div>
  );
}

function Name({ id, definition, change, choose }: Props) {
  const [refusal, setRefusal] = useState<string>();
  const rename = (next: string) => {
    const taken = settingsOf(definition, next) && `Another node is named "${next}".`;
    const problem = /^[\w-]{1,64}$/.test(next) ? taken : 'A name has 1 to 64 letters, digits, "_" or "-".';
    setRefusal(problem);
    if (problem) return;
    change(({ places }) => ({
      definition: renamed(definition, id, next),
      places: places.map(([name, place]) => [name === id ? next : name, place]),
    }));
    choose(next);
  };
  return (
    <Field label="Node name" hint={refusal && <span className="invalid">{refusal}</span>}>
      <CommitInput value={id} onCommit={rename} />
    </Field>
  );
}

export function NodeForm(props: Props) {
  const { id, definition, parts, problems, change } = props;
  const row = rowOf(definition);
  if (row) return <Order {...props} row={row} />;
  const node = settingsOf(definition, id) ?? {};
  const set = (changes: NodeSettings, gesture?: string) =>
    change((draft) => ({ definition: changed(draft.definition, id, changes) }), gesture && `${id}.${gesture}`);
  const problemAt = (key: string) => messagesAt(problems, `graph.${id}.${key}`);
  const bound = (key: 'when' | 'for_each' | 'function' | 'concurrency') => ({
    value: node[key],
    problem: problemAt(key),
    onChange: (text?: string) => set({ [key]: key === 'concurrency' ? numberOf(text) : text }, key),
  });
  const kind = node.tool ? 'tool' : node.agent ? 'agent' : undefined;
  const choices = parts.filter((part) => part.kind === kind);
  const part = choices.find(({ name }) => kind && name === node[kind]);
  const others = [
    ...new Set([
      ...nodesOf(definition)
        .map(([name]) => name)
        .filter((name) => name !== id),
      ...needsOf(node),
    ]),
  ];
  return (
    <>
      <Name {...props} />
      {kind ? (
        <Field label={kind === 'tool' ? 'Tool' : 'Agent'} hint={part?.description}>
          <select value={node[kind]} onChange={({ target }) => set({ [kind]: target.value })}>
            {!part && <option>{node[kind]}</option>}
            {choices.map(({ name }, index) => (
              <option key={index}>{name}</option>
            ))}
          </select>
        </Field>
      ) : (
        <Setting label="Module" className="mono" {...bound('function')} />
      )}
      {others.length > 0 && (
        <div className="field" role="group" aria-label="Runs after">
          <h3>Runs after</h3>
          <div className="row wrap">
            {others.map((other) => (
              <label key={other} className="row choice">
                <input
                  type="checkbox"
                  checked={needsOf(node).includes(other)}
                  onChange={({ target }) =>
                    change(() => ({ definition: wired(definition, other, id, target.checked) }))
                  }
                />
                <span className="truncate">{other}</span>
              </label>
            ))}
          </div>
        </div>
      )}
      {kind && (
        <InputMapping
          input={node.input}
          parameters={kind === 'tool' ? (part?.fields ?? []) : undefined}
          problemAt={problemAt}
          onChange={(input, gesture) => set({ input }, gesture)}
        />
      )}
      <ExpressionSetting
        label="Condition"
        placeholder="Always"
        hint="CEL, so text needs quotes: input != 'hi'"
        {...bound('when')}
      />
      <ExpressionSetting
        label="For each"
        placeholder="Once"
        hint="A list. The node runs for each item."
        {...bound('for_each')}
      />
      {node.for_each !== undefined && <Setting label="Items at once" placeholder="100" {...bound('concurrency')} />}
      <Field label="On error">
        <select value={node.on_error ?? 'fail'} onChange={({ target }) => set({ on_error: target.value })}>
          {!/^(fail|continue|skip)$/.test(node.on_error ?? 'fail') && <option>{node.on_error}</option>}
          <option value="fail">Fail the run</option>
          <option value="continue">Continue</option>
          <option value="skip">Skip the nodes after it</option>
        </select>
      </Field>
      <datalist id={variablesList}>
        {variablesOf(definition, id, parts).map((variable) => (
          <option key={variable} value={variable} />
        ))}
      </datalist>
    </>
  );
}
