import { MutationCache, QueryClient } from '@tanstack/react-query';
import type { Answer, Params, Route } from './routes.ts';
import { onTokenChange } from './token.ts';

export const queryClient: QueryClient = new QueryClient({
  // Most queries are polled, which is their retry. The server may be on loopback, so being offline means nothing.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  mutationCache: new MutationCache({
    onSuccess: () => void queryClient.invalidateQueries({ refetchType: 'none' }),
  }),
});
onTokenChange(() => queryClient.clear());

/** Every cached answer has a key of this form, so that it can be found by its route, or by route and path. */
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

/** Stores what a change has answered, so that the page shows it without another request. */
export function store<R extends Route<'get'>>(
  route: R,
  params: Params<'get', R>,
  answer: Answer<'get', R>,
): void {
  queryClient.setQueryData(keyOf(route, params), answer);
}

/** Fetches a route again wherever it is on show. */
export function refetch(route: Route<'get'>): Promise<void> {
  return queryClient.invalidateQueries({ queryKey: [route] });
}
