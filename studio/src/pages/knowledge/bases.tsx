import { useQuery } from '@tanstack/react-query';
import { BookOpen } from 'lucide-react';
import { api, dataOf } from '../../api/client';
import { Card, Empty, formatCount, Page, QueryTable } from '../../ui';
import { basePath, pollMs } from './documents';

export function useBases() {
  return useQuery({
    queryKey: ['knowledge'],
    queryFn: async () => (await dataOf(api.GET('/knowledge'))).items,
    refetchInterval: ({ state }) => (state.data?.some(({ pending }) => pending > 0) ? pollMs : 5 * pollMs),
  });
}

export function Bases() {
  return (
    <Page title="Knowledge" description="The documents that agents search.">
      <Card flush>
        <QueryTable
          label="Knowledge bases"
          query={useBases()}
          rowKey={({ name }) => name}
          to={({ name }) => basePath(name)}
          empty={
            <Empty icon={BookOpen} title="No knowledge bases">
              Add one under <code>knowledge</code> in gateway.yaml.
            </Empty>
          }
          columns={[
            { header: 'Name', cell: ({ name }) => <strong>{name}</strong> },
            {
              header: 'Description',
              grow: true,
              cell: ({ description }) => <span className="muted">{description}</span>,
            },
            { header: 'Search', cell: ({ embedding }) => (embedding ? `Keywords and ${embedding}` : 'Keywords') },
            { header: 'Documents', numeric: true, cell: ({ documents }) => formatCount(documents) },
            { header: 'Failed', numeric: true, cell: ({ failed }) => formatCount(failed) },
            { header: 'Chunks', numeric: true, cell: ({ chunks }) => formatCount(chunks) },
          ]}
        />
      </Card>
    </Page>
  );
}
