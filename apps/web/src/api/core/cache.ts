import { MutationCache, QueryClient } from '@tanstack/react-query';
import type { Answer, Params, Route } from './routes.ts';
import { onTokenChange } from './token.ts';

export const queryClient: QueryClient = new QueryClient({
  // Queries are not retried, because most are polled. Requests are sent even while the browser is offline,
  // because the server may be on loopback.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  mutationCache: new MutationCache({
    onSuccess: () => void queryClient.invalidateQueries({ refetchType: 'none' }),
  }),
});
onTokenChange(() => queryClient.clear());

/** The key of a cached response. Its form lets a response be found by route, or by route and path. */
export type Key = readonly [route: Route<'get'> | Route<'post'>, params: AnyParams, ...variant: unknown[]];

interface AnyParams {
  path?: Record<string, string>;
  query?: object;
}

export function keyOf<R extends Route<'get'>>(
  route: R,
  params: Params<'get', R>,
  ...variant: unknown[]
): Key {
  return [route, params, ...variant];
}

/** Caches the response of a mutation under a GET route, so that the page shows it without another request. */
export function store<R extends Route<'get'>>(
  route: R,
  params: Params<'get', R>,
  answer: Answer<'get', R>,
): void {
  queryClient.setQueryData(keyOf(route, params), answer);
}

/** Marks every query of a route as stale, and refetches those that the page is using. */
export function refetch(route: Route<'get'>): Promise<void> {
  return queryClient.invalidateQueries({ queryKey: [route] });
}
