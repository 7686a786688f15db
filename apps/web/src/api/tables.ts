import type { NewTableBody, Table, TableChange } from '@laketender/contracts';
import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient } from './client.ts';

const POLL_MS = 3000;

const pathOf = (id: string) => `/tables/${encodeURIComponent(id)}`;

export function useTable(id: string): UseQueryResult<Table> {
  return useQuery({
    queryKey: [pathOf(id)],
    queryFn: () => call<Table>('GET', pathOf(id)),
    refetchInterval: POLL_MS,
  });
}

export function useRegisterTable(): UseMutationResult<Table, Error, NewTableBody> {
  return useMutation({ mutationFn: (body) => call<Table>('POST', '/tables', body) });
}

export function useChangeTable(id: string): UseMutationResult<Table, Error, TableChange> {
  return useMutation({
    mutationFn: (change) => call<Table>('PATCH', pathOf(id), change),
    onSuccess: (table) => queryClient.setQueryData([pathOf(id)], table),
  });
}

export function useUnregisterTable(id: string): UseMutationResult<void, Error, void> {
  return useMutation({ mutationFn: () => call<void>('DELETE', pathOf(id)) });
}
