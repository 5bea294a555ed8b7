import { EyeOff } from 'lucide-react';
import { useState } from 'react';
import { stringifyJson } from '../api/json';
import { plural } from './format';
import { shownCharacters, TextView } from './text';

const openLevels = 4;
const shownEntries = 100;

export function Masked() {
  return (
    <span className="badge neutral" title="The gateway hides sensitive values.">
      <EyeOff /> masked
    </span>
  );
}

function Branch({ name, value, depth }: { name?: string; value: object; depth: number }) {
  const [open, setOpen] = useState(depth < openLevels);
  const [shown, setShown] = useState(shownEntries);
  const entries: [string, unknown][] = Object.entries(value);
  const fields = open && (
    <div className="json-fields">
      {entries.slice(0, shown).map(([key, item]) => (
        <Entry key={key} name={key} value={item} depth={depth + 1} />
      ))}
      {entries.length > shown && (
        <button type="button" className="link" onClick={() => setShown(shown * 4)}>
          Show more of the {plural(entries.length, 'item')}
        </button>
      )}
    </div>
  );
  if (name === undefined) return fields;
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="json-name">{name}: </span>
        <span className="faint">
          {Array.isArray(value) ? `[${plural(entries.length, 'item')}]` : `{${plural(entries.length, 'field')}}`}
        </span>
      </summary>
      {fields}
    </details>
  );
}

function Leaf({ value }: { value: unknown }) {
  if (value === '***') return <Masked />;
  // A stack trace or a document cannot be read as one quoted line.
  if (typeof value === 'string' && (value.includes('\n') || value.length > shownCharacters))
    return <TextView text={value} />;
  return <bdi className={`json-${typeof value}`}>{stringifyJson(value)}</bdi>;
}

function Entry({ name, value, depth }: { name?: string; value: unknown; depth: number }) {
  if (typeof value === 'object' && value && Object.keys(value).length > 0)
    return <Branch name={name} value={value} depth={depth} />;
  return (
    <div>
      {name !== undefined && <span className="json-name">{name}: </span>}
      <Leaf value={value} />
    </div>
  );
}

export function JsonView({ value }: { value: unknown }) {
  return (
    <div className="code json">
      <Entry value={value} depth={0} />
    </div>
  );
}
