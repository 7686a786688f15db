import {
  keepPreviousData,
  useMutation,
  useQuery,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import { call, queryClient } from './client.ts';

/** What a route answers, asked for again every `everyMs`. */
export function useResource<T>(path: string, everyMs?: number): UseQueryResult<T> {
  return useQuery({ queryKey: [path], queryFn: () => call<T>('GET', path), refetchInterval: everyMs });
}

/** A change that counts as done once the page shows its outcome. */
export function useChange<Result, Given = void>(
  change: (given: Given) => Promise<Result>,
): UseMutationResult<Result, Error, Given> {
  return useMutation({ mutationFn: change, onSuccess: () => queryClient.invalidateQueries() });
}

interface Freshness {
  everyMs?: number;
  /** It is fetched again whenever this changes. */
  version?: string;
  /** While false, what was fetched stays as it is. */
  enabled?: boolean;
}

/** One answer of the API. The last one stays while that for other parameters is on its way. */
export function useFilteredResource<T>(
  path: string,
  parameters: Record<string, string | undefined> = {},
  { everyMs, version, enabled }: Freshness = {},
): UseQueryResult<T> {
  const given = Object.entries(parameters).filter(
    (entry): entry is [string, string] => entry[1] !== undefined,
  );
  const query = new URLSearchParams(given).toString();
  return useQuery({
    queryKey: [path, 'resource', query, version],
    queryFn: () => call<T>('GET', query ? `${path}?${query}` : path),
    placeholderData: keepPreviousData,
    refetchInterval: everyMs,
    enabled,
  });
}
