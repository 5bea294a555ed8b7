import { MutationCache, type Query, QueryCache, QueryClient, useInfiniteQuery, useQuery } from '@tanstack/react-query';
import { api, ApiError, dataOf } from './client';

/** Credentials that have expired lead back to the sign-in form. */
function checkCredentials(error: Error): void {
  if (error instanceof ApiError && error.status === 401) void queryClient.invalidateQueries({ queryKey: ['me'] });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, { queryKey }) => queryKey[0] !== 'me' && checkCredentials(error) }),
  mutationCache: new MutationCache({ onError: checkCredentials }),
  // An intranet may count as offline.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});

/** How often a live view reads anew, while its tab is visible. */
export const live = { refetchInterval: 5000 };

export function useAgents() {
  return useQuery({ queryKey: ['agents'], queryFn: async () => (await dataOf(api.GET('/agents'))).items });
}

// A view that is not live would otherwise keep its error after the gateway or its store is back.
setInterval(() => {
  const predicate = ({ state: { error } }: Query) =>
    error instanceof ApiError && [0, 502, 503, 504].includes(error.status);
  if (!document.hidden) void queryClient.refetchQueries({ type: 'active', predicate }, { cancelRefetch: false });
}, live.refetchInterval);

const maxEmptyPages = 5;

/** A list that pages by cursor. `data` holds the items so far, and `<More query={...} />` reads on. */
export function usePaged<Item>(
  queryKey: unknown[],
  read: (cursor: string | undefined) => Promise<{ items: Item[]; next_cursor?: string | null }>,
  options: { refetchInterval?: number | false; enabled?: boolean } = {},
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: async ({ pageParam }) => {
      let page = await read(pageParam);
      // A filter can leave a page empty although later ones have matches.
      for (let left = maxEmptyPages; left > 0 && page.items.length === 0 && page.next_cursor; left--)
        page = await read(page.next_cursor);
      return page;
    },
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    ...options,
  });
}
