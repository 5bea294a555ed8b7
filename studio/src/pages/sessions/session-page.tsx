import './sessions.css';
import { useQuery } from '@tanstack/react-query';
import { api, dataOf, type Schemas } from '../../api/client';
import { live } from '../../api/queries';
import { Empty, formatTime, Loaded, Page, plural, Tabs, useView } from '../../ui';
import { Conversation } from './conversation';
import { Memory } from './memory';
import { Replay } from './replay';
import { Rerun } from './rerun';

const views = { conversation: 'Conversation', replay: 'Replay', rerun: 'Re-run' };

/** `runs` are newest first. */
function Session({ id, runs }: { id: string; runs: Schemas['Run'][] }) {
  const view = useView();
  const current = view.get('view');
  const runId = view.get('run') ?? runs[0]?.run_id;
  if (!runId) return <Empty title="There is no such session">It may have expired, or been deleted.</Empty>;
  const turn = (
    <select aria-label="Turn" value={runId} onChange={(event) => view.set({ run: event.target.value, step: null })}>
      {runs.toReversed().map((run, index) => (
        <option key={run.run_id} value={run.run_id}>
          Turn {index + 1} · {formatTime(run.created_at)} · {run.status}
        </option>
      ))}
    </select>
  );
  return (
    <>
      <Tabs label="Views of the session" name="view" current={current ?? 'conversation'} options={views} />
      {current === 'replay' ? (
        <Replay runId={runId} turn={turn} />
      ) : current === 'rerun' ? (
        <Rerun key={runId} runId={runId} turn={turn} />
      ) : (
        <div className="split">
          <Conversation id={id} runs={runs} />
          <Memory id={id} />
        </div>
      )}
    </>
  );
}

export function SessionPage() {
  const id = useView().get('id') ?? '';
  const query = { session_id: id, limit: 1000, masked: true };
  const runs = useQuery({
    queryKey: ['turns', id],
    queryFn: () => dataOf(api.GET('/runs', { params: { query } })),
    ...live,
  });
  const { items = [], next_cursor: more } = runs.data ?? {};
  const [latest] = items;
  const turns = `${more ? 'The latest ' : ''}${plural(items.length, 'turn')}`;
  const agents = new Intl.ListFormat('en').format(new Set(items.map(({ agent }) => agent)));
  const description = latest && `${turns} with ${agents}${latest.user_id ? `, for ${latest.user_id}` : ''}`;
  return (
    <Page title={id} parent={{ title: 'Sessions', to: '/sessions' }} description={description}>
      <Loaded query={runs}>{() => <Session id={id} runs={items} />}</Loaded>
    </Page>
  );
}
