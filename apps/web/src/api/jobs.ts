import type { NewJobBody } from '@laketender/contracts/job-requests';
import type { Job, JobAttempt, JobBatch, LogLine } from '@laketender/contracts/jobs';
import type { Page } from '@laketender/contracts/paging';
import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { keyOf, queryClient, store } from './core/cache.ts';
import { call } from './core/client.ts';
import { queryOf, useGet, useListing, type Listing } from './core/queries.ts';
import type { Filters, Query } from './core/routes.ts';

export function isUnfinished({ state }: Job): boolean {
  return state === 'queued' || state === 'running';
}

export function useJobs(query: Query<'/jobs'>): Listing<Job> {
  return useListing('/jobs', { query }, { everyMs: 1500 });
}

export function usePageOfJobs(filters: Filters<'/jobs'>): UseQueryResult<Page<Job>> {
  return useGet('/jobs', { query: { ...(filters as Query<'/jobs'>), limit: 50 } }, { everyMs: 2000 });
}

export function useJob(id: string): UseQueryResult<Job> {
  return useQuery({
    ...queryOf('/jobs/{id}', { path: { id } }),
    refetchInterval: ({ state }) => (!state.data || isUnfinished(state.data)) && 1000,
  });
}

export function useAttempts({ id, state, attempts }: Job): UseQueryResult<Page<JobAttempt>> {
  return useGet('/jobs/{id}/attempts', { path: { id } }, { version: [state, attempts] });
}

export function useBatches(job: Job): UseQueryResult<JobBatch[]> {
  const path = { id: job.id };
  return useQuery({
    queryKey: keyOf('/jobs/{id}/batches', { path }, job.state),
    queryFn: async () => {
      const batches: JobBatch[] = [];
      for (let cursor: string | null = ''; cursor !== null;) {
        const page: Page<JobBatch> = await call('get', '/jobs/{id}/batches', {
          path,
          query: { limit: 1000, cursor },
        });
        batches.push(...page.items);
        cursor = page.next;
      }
      return batches;
    },
    placeholderData: (earlier) => earlier,
    refetchInterval: job.state === 'running' && 1000,
    enabled: job.attempts > 0 && !job.request.dryRun && ['compaction', 'clustering'].includes(job.service),
  });
}

/**
 * Polls a job's log, fetching only the new lines. When the job ends the query key changes, so the whole log
 * is fetched again as the server has stored it.
 */
export function useJobLog(job: Job): UseQueryResult<LogLine[]> {
  const path = { id: job.id };
  const queryKey = keyOf('/jobs/{id}/log', { path }, isUnfinished(job));
  return useQuery({
    queryKey,
    queryFn: async () => {
      let lines = queryClient.getQueryData<LogLine[]>(queryKey) ?? [];
      for (;;) {
        const after = lines.at(-1)?.number ?? 0;
        const { items, next } = await call('get', '/jobs/{id}/log', { path, query: { limit: 1000, after } });
        lines = [...lines, ...items];
        if (next === null) return lines;
      }
    },
    placeholderData: (earlier) => earlier,
    refetchInterval: isUnfinished(job) && 1000,
  });
}

export function useSubmitJob(tableId: string): UseMutationResult<Job, Error, NewJobBody> {
  return useMutation({
    mutationFn: (body) => call('post', '/tables/{id}/jobs', { path: { id: tableId }, body }),
    onSuccess: storeJob,
  });
}

export function useCancelJob(id: string): UseMutationResult<Job, Error, void> {
  return useMutation({
    mutationFn: () => call('post', '/jobs/{id}/cancel', { path: { id } }),
    onSuccess: storeJob,
  });
}

export function useRetryJob(id: string): UseMutationResult<Job, Error, void> {
  return useMutation({
    mutationFn: () => call('post', '/jobs/{id}/retry', { path: { id } }),
    onSuccess: storeJob,
  });
}

function storeJob(job: Job): void {
  store('/jobs/{id}', { path: { id: job.id } }, job);
}
