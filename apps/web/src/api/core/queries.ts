import type { Page } from '@laketender/contracts/paging';
import { hashKey, useInfiniteQuery, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { keyOf, type Key } from './cache.ts';
import { call } from './client.ts';
import type { Answer, Item, ListRoute, Params, Route } from './routes.ts';

const PAGE_SIZE = 50;

interface Freshness {
  everyMs?: number;
  /** The query is refetched whenever this value changes. */
  version?: unknown;
  /** While false, the query does not fetch, and keeps the data that it has. */
  enabled?: boolean;
}

export interface Listing<T> {
  data: T[] | undefined;
  error: Error | null;
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

/** Returns the query key and the query function of a GET route, for a query that needs its own options. */
export function queryOf<R extends Route<'get'>>(
  route: R,
  params: Params<'get', R>,
): { queryKey: Key; queryFn: () => Promise<Answer<'get', R>> } {
  return { queryKey: keyOf(route, params), queryFn: () => call('get', route, params) };
}

export function useGet<R extends Route<'get'>>(
  route: R,
  params: Params<'get', R>,
  { everyMs, version, enabled }: Freshness = {},
): UseQueryResult<Answer<'get', R>> {
  const queryKey = version === undefined ? keyOf(route, params) : keyOf(route, params, version);
  return useQuery({
    queryKey,
    queryFn: () => call('get', route, params),
    placeholderData: keepWhileSameResource(queryKey),
    refetchInterval: everyMs,
    enabled,
  });
}

/** Fetches a paginated list. Each call of `fetchNextPage` appends a page to `data`. */
export function useListing<R extends ListRoute>(
  route: R,
  params: Params<'get', R>,
  { everyMs, version, enabled }: Freshness = {},
): Listing<Item<R>> {
  const queryKey = keyOf(route, params, 'pages', version);
  const [, { query }] = queryKey;
  return useInfiniteQuery({
    queryKey,
    queryFn: async ({ pageParam: cursor }) => {
      const page: unknown = await call('get', route, {
        ...params,
        query: { limit: PAGE_SIZE, ...query, cursor },
      });
      return page as Page<Item<R>>;
    },
    initialPageParam: '',
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepWhileSameResource(queryKey),
    refetchInterval: everyMs,
    enabled,
  });
}

/**
 * Keeps showing the previous response while the one for a new filter loads, but only if both are for the same
 * resource (route and path parameters).
 */
function keepWhileSameResource(key: Key) {
  const resourceOf = ([route, { path }]: Key) => hashKey([route, path]);
  return <T>(previous: T | undefined, query: { queryKey: Key } | undefined) =>
    query && resourceOf(query.queryKey) === resourceOf(key) ? previous : undefined;
}
