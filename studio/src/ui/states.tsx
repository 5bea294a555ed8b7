import { CircleAlert, Inbox, LoaderCircle, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { ApiError } from '../api/client';
import type { Tone } from './badge';
import { Button } from './controls';

export function Empty(props: { title: string; icon?: LucideIcon; children?: ReactNode }) {
  const { title, icon: Icon = Inbox, children } = props;
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <div className="muted">{children}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="empty loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

export function Notice({ tone = 'warning', children }: { tone?: Tone; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'note'}>
      <CircleAlert />
      <div>{children}</div>
    </div>
  );
}

/** Shows nothing without an error. */
export function ErrorState({ error }: { error: Error | null | undefined }) {
  if (!error) return null;
  const envelope = error instanceof ApiError ? error.envelope : undefined;
  return (
    <Notice tone="bad">
      {error.message} {envelope && envelope.code >= 50000 && <code>trace {envelope.trace_id}</code>}
    </Notice>
  );
}

export interface Query<Data> {
  data: Data | undefined;
  error: Error | null;
}

interface LoadedProps<Data> {
  query: Query<Data>;
  children: (data: Data) => ReactNode;
}

/** A query's data once it is there. When a refresh fails, the error stands above the last data. */
export function Loaded<Data>({ query: { data, error }, children }: LoadedProps<Data>) {
  return (
    <>
      <ErrorState error={error} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}

export interface Paged {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => Promise<unknown>;
}

export function More({ query }: { query: Paged }) {
  if (!query.hasNextPage) return null;
  return (
    <div className="more">
      <Button variant="ghost" busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
        Load more
      </Button>
    </div>
  );
}
