import { useQuery } from '@tanstack/react-query';
import { Search, SearchX } from 'lucide-react';
import { type SubmitEvent, useEffect, useRef, useState } from 'react';
import { Navigate, useNavigate } from 'react-router';
import { api, ApiError, dataOf } from '../api/client';
import { LogLines } from '../pages/logs/log-lines';
import { Card, Empty, Id, Loaded, Page, runPath, sessionPath, traceIdIn, useView } from '../ui';

const runIdIn = (text: string) => /\b[0-9a-f]{36}\b/i.exec(text)?.[0].toLowerCase();

async function runsOf(query: { trace_id: string } | { session_id: string }) {
  return (await dataOf(api.GET('/runs', { params: { query: { ...query, limit: 2, masked: true } } }))).items;
}

async function runExists(id: string): Promise<boolean> {
  return api.GET('/runs/{id}/timeline', { params: { path: { id } } }).then(
    () => true,
    (error: unknown) => {
      if (error instanceof ApiError && error.status < 500) return false;
      throw error;
    },
  );
}

/** A retry has a trace of its own, which only its log line ties to the run. */
async function runJoinedBy(traceId: string) {
  const query = { trace_id: traceId, text: 'retry joined' };
  return (await dataOf(api.GET('/insights/logs', { params: { query } }))).items[0]?.run_id;
}

async function destinationOf(text: string): Promise<string | null> {
  const [traceId, runId] = [traceIdIn(text), runIdIn(text)];
  // A session's id may look like either of the others.
  if (text.length <= 256 && (await runsOf({ session_id: text })).length > 0) return sessionPath(text);
  if (runId && (await runExists(runId))) return runPath(runId);
  const [run, another] = traceId ? await runsOf({ trace_id: traceId }) : [];
  if (run) return another ? `/runs?trace_id=${run.trace_id}` : runPath(run.run_id);
  const joined = traceId && (await runJoinedBy(traceId));
  return joined ? runPath(joined) : null;
}

/** A request that was refused has only its log line. */
function Runless({ traceId }: { traceId: string }) {
  return (
    <Page
      title="No run has this trace id"
      description="A refused request starts none, and runs expire with their session."
    >
      <Card title="What the logs say" actions={<Id id={traceId} />} flush>
        <LogLines filters={{ trace_id: traceId }} />
      </Card>
    </Page>
  );
}

export function Find() {
  const text = useView().get('q')?.trim() ?? '';
  const found = useQuery({ queryKey: ['find', text], queryFn: () => text && destinationOf(text), gcTime: 0 });
  const traceId = traceIdIn(text);
  if (found.data) return <Navigate to={found.data} replace />;
  if (found.data === null && traceId) return <Runless traceId={traceId} />;
  return (
    <div className="page">
      <Loaded query={found}>
        {() => (
          <Empty icon={SearchX} title="No run or session has this id">
            <code className="text">{text}</code>
            <p>Runs expire with their session.</p>
          </Empty>
        )}
      </Loaded>
    </div>
  );
}

export function SearchBox() {
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState('');
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== '/' || (event.target as Element).matches('input, textarea, select')) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focus);
    return () => removeEventListener('keydown', focus);
  }, []);
  const find = (q: string) => {
    if (q.trim()) void navigate(`/find?${new URLSearchParams({ q: q.trim().slice(0, 2000) })}`);
    setText('');
    input.current?.blur();
  };
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    find(text);
  };
  return (
    <form className="search" role="search" onSubmit={submit}>
      <Search />
      <input
        ref={input}
        aria-label="Find a trace, run or session"
        placeholder="Paste a trace, run or session id"
        spellCheck={false}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onPaste={(event) => {
          if (text) return;
          event.preventDefault();
          find(event.clipboardData.getData('text'));
        }}
      />
      <kbd>/</kbd>
    </form>
  );
}
