import { useInfiniteQuery, useMutation } from '@tanstack/react-query';
import { FileText, Trash2 } from 'lucide-react';
import { useNavigate, useParams } from 'react-router';
import { api, type Schemas } from '../../api/client';
import {
  Badge,
  Button,
  Card,
  Empty,
  ErrorState,
  Facts,
  formatBytes,
  formatCount,
  Id,
  JsonView,
  Loaded,
  More,
  Notice,
  Page,
  Status,
  TextView,
  Time,
  useView,
} from '../../ui';
import { useBases } from './bases';
import { basePath, isPending, pollMs, readDocument, refresh } from './documents';

function Omissions({ title, omissions }: { title: string; omissions: Schemas['Omission'][] }) {
  if (omissions.length === 0) return null;
  return (
    <Notice>
      <strong>{title}</strong>
      {Array.from(
        Map.groupBy(omissions, ({ reason }) => reason),
        ([reason, alike]) => {
          const pages = alike.flatMap(({ page }) => page ?? []);
          return (
            <div key={reason}>
              {pages.length > 0 && `${pages.length > 1 ? 'Pages' : 'Page'} ${pages.join(', ')}: `}
              {reason}
            </div>
          );
        },
      )}
    </Notice>
  );
}

export function DocumentPage() {
  const { name = '' } = useParams();
  const id = useView().get('id') ?? '';
  const navigate = useNavigate();
  const writable = useBases().data?.find((base) => base.name === name)?.writable;
  const query = useInfiniteQuery({
    queryKey: ['document', name, id],
    queryFn: ({ pageParam }) => readDocument(name, id, { cursor: pageParam }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: ({ state }) => (state.data?.pages.some(isPending) ? pollMs : false),
    gcTime: 0,
  });
  const remove = useMutation({
    mutationFn: () => api.DELETE('/knowledge/{name}/documents/{id}', { params: { path: { name, id } } }),
    onSuccess: () => Promise.all([refresh(), navigate(basePath(name), { replace: true })]),
  });
  const document = query.data?.pages[0];
  const chunks = query.data?.pages.flatMap(({ items }) => items) ?? [];
  const onDelete = () => confirm(`Delete "${id}"? Agents will no longer find it.`) && remove.mutate();
  return (
    <Page
      title={document?.title ?? id}
      parent={{ title: name, to: basePath(name) }}
      badge={document && <Status status={document.status} />}
      actions={
        document &&
        writable && (
          <Button variant="danger" icon={Trash2} busy={remove.isPending} onClick={onDelete}>
            Delete
          </Button>
        )
      }
    >
      <ErrorState error={remove.error} />
      <Loaded query={{ data: document, error: query.error }}>
        {({ error_message: failure, unread, uncaptioned, pages, metadata, ...facts }) => (
          <>
            {failure && (
              <Notice tone="bad">
                {failure} {chunks.length > 0 && 'Searches still find the earlier version, shown here.'}
              </Notice>
            )}
            <Omissions title="Parts that were not read" omissions={unread} />
            <Omissions title="Figures without a caption" omissions={uncaptioned} />
            <div className="split">
              <Card title="Chunks" flush>
                {chunks.length === 0 && <Empty icon={FileText} title="No chunks" />}
                <ol className="passages">
                  {chunks.map(({ position, page, figure, text }) => (
                    <li key={position}>
                      <small className="row faint">
                        Chunk {position + 1}
                        {page && `, page ${page}`}
                        {figure && <Badge>figure</Badge>}
                      </small>
                      <TextView text={text} />
                    </li>
                  ))}
                </ol>
                <More query={query} />
              </Card>
              <Card title="Details">
                <Facts
                  facts={{
                    Id: <Id id={id} />,
                    Size: formatBytes(facts.size),
                    Pages: pages,
                    Chunks: formatCount(facts.chunks),
                    URL: facts.url,
                    Updated: <Time at={facts.updated_at} />,
                  }}
                />
                {Object.keys(metadata).length > 0 && <JsonView value={metadata} />}
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}
