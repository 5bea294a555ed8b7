import { useQuery } from '@tanstack/react-query';
import { FileText, Search, SearchX } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { usePaged } from '../../api/queries';
import {
  Badge,
  Button,
  Card,
  Empty,
  formatBytes,
  formatCount,
  Loaded,
  Notice,
  Page,
  plural,
  QueryTable,
  Stat,
  Status,
  Tabs,
  TextView,
  useView,
} from '../../ui';
import { useBases } from './bases';
import { documentPath, pollMs } from './documents';
import { Uploads } from './uploads';

function Documents({ name, busy }: { name: string; busy: boolean }) {
  const status = useView().get('status');
  const query = usePaged(
    ['knowledge', name, 'documents', status],
    (cursor) =>
      dataOf(api.GET('/knowledge/{name}/documents', { params: { path: { name }, query: { cursor, status } } })),
    { refetchInterval: busy ? pollMs : 5 * pollMs },
  );
  const filter = (
    <Tabs
      variant="segments"
      label="Status"
      name="status"
      current={status ?? ''}
      options={{ '': 'All', ready: 'Ready', failed: 'Failed' }}
    />
  );
  return (
    <Card title="Documents" actions={filter} flush>
      <QueryTable
        label="Documents"
        query={query}
        rowKey={({ id }) => id}
        to={({ id }) => documentPath(name, id)}
        empty={<Empty icon={FileText} title="No documents" />}
        columns={[
          { header: 'Title', grow: true, cell: ({ title }) => title },
          {
            header: 'Status',
            cell: ({ status, unread }) => (
              <span className="row">
                <Status status={status} />
                {unread.length > 0 && <Badge tone="warning">{plural(unread.length, 'unread part')}</Badge>}
              </span>
            ),
          },
          { header: 'Chunks', numeric: true, cell: ({ chunks }) => formatCount(chunks) },
          { header: 'Size', numeric: true, cell: ({ size }) => formatBytes(size) },
        ]}
      />
    </Card>
  );
}

function Hits({ name, text }: { name: string; text: string }) {
  const query = useQuery({
    queryKey: ['search', name, text],
    queryFn: () => dataOf(api.POST('/knowledge/{name}/search', { params: { path: { name } }, body: { query: text } })),
    // A search may call a model.
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ items, degraded }) => (
        <>
          {degraded && <Notice>The embedding or rerank model was not used, so this order is a simpler one.</Notice>}
          {items.length === 0 && <Empty icon={SearchX} title="No passage matches" />}
          <ol className="card passages" aria-label="Results" hidden={items.length === 0}>
            {items.map(({ document_id: id, title, page, score, text }, index) => (
              <li key={index}>
                <div className="row">
                  <Link className="truncate" to={documentPath(name, id)}>
                    {title}
                  </Link>
                  {page && <span className="faint nowrap">page {page}</span>}
                  <span className="push">
                    <Badge>score {Number(score.toPrecision(3))}</Badge>
                  </span>
                </div>
                <TextView text={text} />
              </li>
            ))}
          </ol>
        </>
      )}
    </Loaded>
  );
}

function SearchTab({ name }: { name: string }) {
  const view = useView();
  const text = view.get('q');
  return (
    <div className="stack">
      <form
        key={text}
        className="row knowledge-search"
        action={(form) => view.set({ q: (form.get('q') as string).trim() })}
      >
        <input name="q" aria-label="Query" placeholder="Ask as a user would" defaultValue={text} autoFocus />
        <Button type="submit" variant="primary" icon={Search}>
          Search
        </Button>
      </form>
      {text ? <Hits name={name} text={text} /> : <Empty icon={Search} title="See which passages an agent would get" />}
    </div>
  );
}

export function Base() {
  const { name = '' } = useParams();
  const tab = useView().get('tab') ?? 'documents';
  const bases = useBases();
  const base = bases.data?.find((one) => one.name === name);
  return (
    <Page
      title={name}
      parent={{ title: 'Knowledge', to: '/knowledge' }}
      badge={base?.shared && <Badge>shared</Badge>}
      description={base?.description}
    >
      <Loaded query={bases}>
        {() =>
          !base ? (
            <Empty icon={SearchX} title="There is no such knowledge base" />
          ) : (
            <>
              <div className="stats">
                <Stat label="Documents" value={formatCount(base.documents)} />
                <Stat label="Chunks" value={formatCount(base.chunks)} />
                <Stat label="Being indexed" value={formatCount(base.pending)} />
                <Stat label="Failed" value={formatCount(base.failed)} />
              </div>
              {base.needs_reembedding && (
                <Notice>Its documents have no vectors of the model {base.embedding}. Re-embed them.</Notice>
              )}
              <Tabs label="View" name="tab" current={tab} options={{ documents: 'Documents', search: 'Search' }} />
              {tab === 'search' && <SearchTab name={name} />}
              {/* Hidden, uploads keep their progress. */}
              <div hidden={tab === 'search'}>
                <div className="split">
                  <Documents name={name} busy={base.pending > 0} />
                  {base.writable ? (
                    <Uploads key={name} name={name} />
                  ) : (
                    <Notice tone="neutral">This tenant can search this base, but not change it.</Notice>
                  )}
                </div>
              </div>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
