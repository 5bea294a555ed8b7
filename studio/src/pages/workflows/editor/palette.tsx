import { Plus } from 'lucide-react';
import { useState } from 'react';
import { KindIcon } from '../canvas';
import type { Part } from './definition';

/** What is dragged is the part's position in the list. */
export const partType = 'application/x-workflow-part';

export function Palette({ parts, onAdd }: { parts: readonly Part[]; onAdd: (part: Part) => void }) {
  const [filter, setFilter] = useState('');
  const shown = parts.filter(({ name }) => name.toLowerCase().includes(filter.trim().toLowerCase()));
  return (
    <section className="card palette" aria-label="Agents and tools">
      <input
        type="search"
        aria-label="Filter"
        placeholder="Filter"
        value={filter}
        onChange={({ target }) => setFilter(target.value)}
      />
      {shown.length === 0 && <small className="faint">Nothing matches.</small>}
      {Array.from(
        Map.groupBy(shown, ({ kind }) => kind),
        ([kind, alike]) => (
          <div key={kind}>
            <h3>{kind === 'tool' ? 'Tools' : 'Agents'}</h3>
            {alike.map((part, index) => (
              <button
                key={index}
                type="button"
                className="row"
                aria-label={`Add ${part.name}`}
                title={part.description || part.name}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(partType, String(parts.indexOf(part)))}
                onClick={() => onAdd(part)}
              >
                <KindIcon kind={kind} />
                <span className="truncate">{part.name}</span>
                <Plus className="push" />
              </button>
            ))}
          </div>
        ),
      )}
    </section>
  );
}
