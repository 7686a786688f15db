import type { Job, LogLine, NewJobBody, Page } from '@laketender/contracts';
import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient, useListing, type Listing } from './client.ts';

const pathOf = (id: string) => `/jobs/${encodeURIComponent(id)}`;

export function isUnfinished({ state }: Job): boolean {
  return state === 'queued' || state === 'running';
}

export function useJobs(filters: {
  table?: string;
  state?: string;
  dryRun?: 'false';
  limit?: string;
}): Listing<Job> {
  return useListing('/jobs', filters, { everyMs: 1500 });
}

export function useJob(id: string): UseQueryResult<Job> {
  return useQuery({
    queryKey: ['/jobs', id],
    queryFn: () => call<Job>('GET', pathOf(id)),
    refetchInterval: ({ state }) => (!state.data || isUnfinished(state.data)) && 1000,
  });
}

/** Fetches only the lines that are new. The job's end changes the key, which gives the log as it is kept. */
export function useJobLog(job: Job): UseQueryResult<LogLine[]> {
  const queryKey = [`${pathOf(job.id)}/log`, isUnfinished(job)];
  return useQuery({
    queryKey,
    queryFn: async () => {
      let lines = queryClient.getQueryData<LogLine[]>(queryKey) ?? [];
      for (;;) {
        const after = lines.at(-1)?.number ?? 0;
        const { items, next } = await call<Page<LogLine>>(
          'GET',
          `${pathOf(job.id)}/log?limit=1000&after=${after}`,
        );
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
    mutationFn: (body) => call<Job>('POST', `/tables/${tableId}/jobs`, body),
    onSuccess: remember,
  });
}

export function useCancelJob(id: string): UseMutationResult<Job, Error, void> {
  return useMutation({ mutationFn: () => call<Job>('POST', `${pathOf(id)}/cancel`), onSuccess: remember });
}

export function useRetryJob(id: string): UseMutationResult<Job, Error, void> {
  return useMutation({ mutationFn: () => call<Job>('POST', `${pathOf(id)}/retry`), onSuccess: remember });
}

function remember(job: Job): void {
  queryClient.setQueryData(['/jobs', job.id], job);
}
