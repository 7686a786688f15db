import type { Answer, FeedPage } from '@laketender/contracts/queries';
import type { Table } from '@laketender/contracts/tables';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { keyOf } from './core/cache.ts';
import { call } from './core/client.ts';
import type { Query } from './core/routes.ts';

export type FeedKind = 'changes' | 'incremental';

/** Reading rows is audited and can be slow, so these queries are not refetched on focus or on reconnect. */
const ONCE = { refetchOnWindowFocus: false, refetchOnReconnect: false, gcTime: 0 };

export function useFirstRows({ id }: Table, asOf: string | undefined): UseQueryResult<Answer> {
  const params = { path: { id }, query: { asOf } };
  return useQuery({
    queryKey: keyOf('/tables/{id}/rows', params),
    queryFn: ({ signal }) => call('get', '/tables/{id}/rows', params, { signal }),
    ...ONCE,
  });
}

export function usePageOfFeed(
  { id }: Table,
  feed: FeedKind,
  range: Pick<Query<'/tables/{id}/changes'>, 'since' | 'until' | 'cursor'>,
): UseQueryResult<FeedPage> {
  const route = `/tables/{id}/${feed}` as const;
  const params = { path: { id }, query: { ...range, limit: 50 } };
  return useQuery({
    queryKey: keyOf(route, params),
    queryFn: ({ signal }) => call('get', route, params, { signal }),
    ...ONCE,
  });
}
