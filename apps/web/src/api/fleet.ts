import type { BulkChange, BulkOutcome, Overview, Page, Table } from '@laketender/contracts';
import { useMutation, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient } from './client.ts';
import { useFilteredResource } from './resource.ts';

/** Sizes and backlogs change without an event. */
const POLL_MS = 10_000;

export function useOverview(hours: string): UseQueryResult<Overview> {
  return useFilteredResource('/overview', { hours }, { everyMs: POLL_MS });
}

export function usePageOfTables(
  query: Record<string, string | undefined>,
  { isFrozen }: { isFrozen: boolean },
): UseQueryResult<Page<Table>> {
  return useFilteredResource('/tables', query, { everyMs: POLL_MS, enabled: !isFrozen });
}

/** The names to choose from. */
export function useNamesOf(kind: 'profiles' | 'pools'): string[] {
  const { data } = useFilteredResource<Page<{ name: string }>>(`/${kind}`, { limit: '1000' });
  return data?.items.map(({ name }) => name) ?? [];
}

export function useBulkChange(): UseMutationResult<BulkOutcome, Error, BulkChange> {
  return useMutation({
    mutationFn: (body) => call<BulkOutcome>('PATCH', '/tables', body),
    onSuccess: () => void queryClient.invalidateQueries({ queryKey: ['/overview'] }),
  });
}
