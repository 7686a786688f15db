import type { Page, Problem } from '@laketender/contracts';
import { keepPreviousData, MutationCache, QueryClient, useInfiniteQuery } from '@tanstack/react-query';
import { currentToken, onTokenChange, signOut } from './token.ts';

export const queryClient: QueryClient = new QueryClient({
  // Most queries are polled, which is their retry. The server may be on loopback, so being offline means nothing.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  mutationCache: new MutationCache({
    onSuccess: () => void queryClient.invalidateQueries({ refetchType: 'none' }),
  }),
});
onTokenChange(() => queryClient.clear());

/** Calls the REST API with JSON. */
export async function call<T>(method: string, path: string, body?: object, signal?: AbortSignal): Promise<T> {
  const response = await send(
    method,
    path,
    body && { type: 'application/json', text: JSON.stringify(body) },
    signal,
  );
  return (response.status === 204 ? undefined : await response.json()) as T;
}

/** A failure becomes an error whose message is fit to show. */
export async function send(
  method: string,
  path: string,
  body?: { type: string; text: string },
  signal?: AbortSignal,
): Promise<Response> {
  const token = currentToken();
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: {
      ...(token !== null && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': body.type }),
    },
    body: body?.text,
    signal,
  }).catch((cause: unknown) => {
    if (signal?.aborted) throw new Error('It was stopped.', { cause });
    throw new Error('The server does not answer. Is Laketender still running?', { cause });
  });
  if (response.ok) return response;

  if (response.status === 401 && token !== null && token === currentToken()) signOut({ rejected: true });
  const isProblem = response.headers.get('content-type')?.startsWith('application/problem+json');
  throw new Error(
    isProblem ? ((await response.json()) as Problem).detail : `The server answered ${response.status}.`,
  );
}

export interface Listing<T> {
  data: T[] | undefined;
  error: Error | null;
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

/** A paged list. It is fetched again every `everyMs`, and whenever `version` changes. */
export function useListing<T>(
  path: string,
  filters: Record<string, string>,
  { everyMs, version, enabled }: { everyMs?: number; version?: string; enabled?: boolean },
): Listing<T> {
  return useInfiniteQuery({
    queryKey: [path, filters, version],
    queryFn: ({ pageParam: cursor }) => {
      const given = Object.entries({ limit: '50', ...filters, cursor }).filter(([, value]) => value);
      return call<Page<T>>('GET', `${path}?${new URLSearchParams(given)}`);
    },
    initialPageParam: '',
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepPreviousData,
    refetchInterval: everyMs,
    enabled,
  });
}
