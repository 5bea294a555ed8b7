import { useAgents } from '../api/queries';
import { Button } from './controls';
import { CommitInput } from './inputs';
import { useView } from './links';

interface FilterProps {
  /** The address's parameter. */
  name: string;
  label: string;
}

export function TextFilter({ name, label, clean }: FilterProps & { clean?: (text: string) => string | undefined }) {
  const view = useView();
  const onCommit = (text: string) => view.set({ [name]: clean?.(text) ?? text });
  return <CommitInput aria-label={label} placeholder={label} value={view.get(name) ?? ''} onCommit={onCommit} />;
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
