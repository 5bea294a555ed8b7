import { Pause, Play } from 'lucide-react';
import { AgentFilter, Button, Card, ClearFilters, Page, SelectFilter, TextFilter, traceIdIn, useView } from '../../ui';
import { LogLines } from './log-lines';

export default function Logs() {
  const view = useView();
  const filters = view.pick('level', 'text', 'trace_id', 'run_id', 'session_id', 'agent');
  const paused = Boolean(view.get('paused') ?? view.get('line'));
  const pause = (
    <Button icon={paused ? Play : Pause} onClick={() => view.set({ paused: paused ? null : 'true', line: null })}>
      {paused ? 'Follow' : 'Pause'}
    </Button>
  );
  return (
    <Page title="Logs" actions={pause}>
      <div className="filters">
        <TextFilter name="text" label="Text" />
        <TextFilter name="trace_id" label="Trace id" clean={traceIdIn} />
        <TextFilter name="run_id" label="Run id" />
        <TextFilter name="session_id" label="Session id" />
        <AgentFilter />
        <SelectFilter name="level" label="Lowest level" all="All levels" options={['info', 'warn', 'error']} />
        <ClearFilters filters={filters} />
      </div>
      <Card flush>
        <LogLines filters={filters} paused={paused} />
      </Card>
    </Page>
  );
}
