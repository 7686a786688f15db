import type { Job } from '@laketender/contracts';
import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient, useListing, type Listing } from './client.ts';

export function isUnfinished({ state }: Job): boolean {
  return state === 'queued' || state === 'running';
}

export function useJobs(filters: { table: string; limit?: string } | { state: string }): Listing<Job> {
  return useListing('/jobs', filters, { everyMs: 1500 });
}

export function useJob(id: string): UseQueryResult<Job> {
  return useQuery({
    queryKey: ['/jobs', id],
    queryFn: () => call<Job>('GET', `/jobs/${encodeURIComponent(id)}`),
    refetchInterval: ({ state }) => (!state.data || isUnfinished(state.data)) && 1000,
  });
}

export function useCompact(tableId: string): UseMutationResult<Job, Error, void> {
  return useMutation({
    mutationFn: () => call<Job>('POST', `/tables/${tableId}/jobs`, { service: 'compaction' }),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ['/jobs'] }),
  });
}
