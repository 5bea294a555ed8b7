import { useAgents } from '../api/queries';
import { Button } from './controls';
import { useView } from './links';

interface FilterProps {
  /** The address's parameter. */
  name: string;
  label: string;
}

/** Applies on Enter, or when the focus leaves. */
export function TextFilter({ name, label, clean }: FilterProps & { clean?: (text: string) => string | undefined }) {
  const view = useView();
  const current = view.get(name) ?? '';
  const apply = (input: HTMLInputElement) => {
    const value = clean?.(input.value) ?? input.value.trim();
    if (value !== current) view.set({ [name]: value });
  };
  return (
    <input
      // Follows the address without a new element, which would lose the focus.
      ref={(input) => {
        if (input && input !== document.activeElement) input.value = current;
      }}
      defaultValue={current}
      aria-label={label}
      placeholder={label}
      spellCheck={false}
      onBlur={(event) => apply(event.currentTarget)}
      onKeyDown={(event) => event.key === 'Enter' && !event.nativeEvent.isComposing && apply(event.currentTarget)}
    />
  );
}

export function SelectFilter({ name, label, all, options }: FilterProps & { all: string; options: string[] }) {
  const view = useView();
  const current = view.get(name);
  return (
    <select aria-label={label} value={current ?? ''} onChange={(event) => view.set({ [name]: event.target.value })}>
      <option value="">{all}</option>
      {[...new Set(current ? [...options, current] : options)].map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

export function AgentFilter() {
  const names = useAgents().data?.map(({ name }) => name) ?? [];
  return <SelectFilter name="agent" label="Agent" all="All agents" options={names} />;
}

export function ClearFilters({ filters }: { filters: Record<string, string | undefined> }) {
  const view = useView();
  if (!Object.values(filters).some(Boolean)) return null;
  const clear = () => view.set(Object.fromEntries(Object.keys(filters).map((name) => [name, null])));
  return (
    <Button variant="ghost" onClick={clear}>
      Clear
    </Button>
  );
}
