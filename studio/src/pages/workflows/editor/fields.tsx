import { Plus, X } from 'lucide-react';
import type { ComponentProps } from 'react';
import type { Schemas } from '../../../api/client';
import { Button, CommitInput, Field } from '../../../ui';
import type { Expression, NodeSettings } from './definition';

export type Problem = Schemas['WorkflowProblem'];

/** The id of the list of variables that the chosen node can read. */
export const variablesList = 'workflow-variables';

interface TextProps extends Omit<ComponentProps<'input'>, 'value' | 'onChange'> {
  value?: Expression | number;
  onChange: (text: string | undefined) => void;
}

/** Empty text is no value. An input would drop line breaks. */
function TextInput({ value = '', onChange, id, className, ...rest }: TextProps) {
  const shared = {
    id,
    className,
    spellCheck: false,
    value: String(value),
    onChange: (event: { target: { value: string } }) => onChange(event.target.value || undefined),
  };
  return shared.value.includes('\n') ? (
    <textarea rows={4} aria-label={rest['aria-label']} {...shared} />
  ) : (
    <input autoComplete="off" {...rest} {...shared} />
  );
}

export const messagesAt = (problems: readonly Problem[], path: string) =>
  problems
    .filter((problem) => problem.path === path)
    .map(({ message }) => message)
    .join(' ');

export function Setting({
  label,
  hint,
  problem,
  ...rest
}: TextProps & { label: string; hint?: string; problem?: string }) {
  const note = String(rest.value).includes('${')
    ? 'Left as it is, a variable of gateway.yaml stays one. What you type is exported as text.'
    : hint;
  return (
    <Field label={label} hint={problem ? <span className="invalid">{problem}</span> : note}>
      <TextInput aria-invalid={Boolean(problem)} {...rest} />
    </Field>
  );
}

export function ExpressionSetting(props: ComponentProps<typeof Setting>) {
  return <Setting className="mono" list={variablesList} {...props} />;
}

interface MappingProps {
  input: NodeSettings['input'];
  /** A tool's arguments. Absent for an agent. */
  parameters?: readonly string[];
  problemAt: (key: string) => string;
  onChange: (input: NodeSettings['input'], gesture?: string) => void;
}

export function InputMapping({ input, parameters, problemAt, onChange }: MappingProps) {
  const mode = input === undefined ? 'default' : typeof input === 'object' ? 'fields' : 'expression';
  const rows = typeof input === 'object' ? Object.entries(input) : [];
  const isFree = (key: string) => key !== '' && rows.every(([other]) => other !== key);
  const nextKey =
    [...(parameters ?? []), ...Array.from({ length: rows.length + 1 }, (_, index) => `field_${index + 1}`)].find(
      isFree,
    ) ?? '';
  const setRows = (next: typeof rows, gesture?: string) => onChange(Object.fromEntries(next), gesture);
  const starts: Record<string, NodeSettings['input']> = {
    expression: 'input',
    fields: { [nextKey]: typeof input === 'string' ? input : 'input' },
  };
  return (
    <>
      <Field label="Input">
        <select value={mode} onChange={({ target }) => onChange(starts[target.value])}>
          <option value="default">{parameters ? 'No arguments' : 'The message and earlier outputs'}</option>
          <option value="expression">One expression</option>
          <option value="fields">A mapping of fields</option>
        </select>
      </Field>
      {input !== undefined && typeof input !== 'object' && (
        <ExpressionSetting
          label="Expression"
          value={input}
          problem={problemAt('input')}
          onChange={(text) => onChange(text ?? '', 'input')}
        />
      )}
      {rows.map(([key, value], index) => (
        <div key={index} className="mapping">
          <CommitInput
            className="mono"
            aria-label={`Name of field ${index + 1}`}
            value={key}
            onCommit={(next) => isFree(next) && setRows(rows.with(index, [next, value]))}
          />
          <Button
            variant="ghost"
            icon={X}
            aria-label={`Remove ${key}`}
            onClick={() => setRows(rows.toSpliced(index, 1))}
          />
          <TextInput
            className="mono"
            list={variablesList}
            aria-label={`Value of ${key}`}
            aria-invalid={Boolean(problemAt(`input.${key}`))}
            value={value}
            onChange={(text) => setRows(rows.with(index, [key, text ?? '']), key)}
          />
          {problemAt(`input.${key}`) && <small className="invalid">{problemAt(`input.${key}`)}</small>}
        </div>
      ))}
      {mode === 'fields' && (
        <div>
          <Button icon={Plus} onClick={() => setRows([...rows, [nextKey, 'input']])}>
            Add a field
          </Button>
        </div>
      )}
    </>
  );
}

/** What is not a whole number is left for the gateway to refuse. */
export const numberOf = (text?: string) => (text && /^[1-9]\d{0,8}$/.test(text) ? Number(text) : text);
