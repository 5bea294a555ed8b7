import { EyeOff } from 'lucide-react';
import { useState } from 'react';
import { stringifyJson } from '../api/json';
import { plural } from './format';

const openLevels = 4;
const shownEntries = 100;

/** For text whose reply does not list its masked fields. Markdown's ***emphasis*** is no mask. */
export const looksMasked = (text: string) => /[:=：>]\s*\\*["']?\*{3}(?![*\p{L}\d])/u.test(text);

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

function Entry({ name, value, depth }: { name?: string; value: unknown; depth: number }) {
  if (typeof value === 'object' && value && Object.keys(value).length > 0)
    return <Branch name={name} value={value} depth={depth} />;
  return (
    <div>
      {name !== undefined && <span className="json-name">{name}: </span>}
      {value === '***' ? <Masked /> : <bdi className={`json-${typeof value}`}>{stringifyJson(value)}</bdi>}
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
