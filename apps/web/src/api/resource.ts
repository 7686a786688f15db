import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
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
