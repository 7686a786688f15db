import type { FileSlice, Instant, NewTableBody, Savepoint, Table, TableChange } from '@laketender/contracts';
import { useMutation, useQuery, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient, useListing, type Listing } from './client.ts';

const POLL_MS = 2000;

const pathOf = (id: string) => `/tables/${encodeURIComponent(id)}`;

/** Reading a timeline or file slices costs a listing of storage, so they follow the table's own observations. */
const whenObserved = (table: Table) => ({ version: JSON.stringify(table.observation) });

export function useTables(search: string): Listing<Table> {
  return useListing('/tables', { search }, { everyMs: POLL_MS });
}

export function useTable(id: string): UseQueryResult<Table> {
  return useQuery({
    queryKey: [pathOf(id)],
    queryFn: () => call<Table>('GET', pathOf(id)),
    refetchInterval: POLL_MS,
  });
}

export function useTimeline(table: Table): Listing<Instant> {
  return useListing(`${pathOf(table.id)}/timeline`, { order: 'desc' }, whenObserved(table));
}

export function useArchivedInstants(table: Table): Listing<Instant> {
  return useListing(`${pathOf(table.id)}/archived-instants`, { order: 'desc' }, whenObserved(table));
}

export function useSavepoints(table: Table): Listing<Savepoint> {
  return useListing(`${pathOf(table.id)}/savepoints`, { order: 'desc' }, whenObserved(table));
}

export function useFileSlices(table: Table): Listing<FileSlice> {
  return useListing(`${pathOf(table.id)}/file-slices`, {}, whenObserved(table));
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

export function useForgetTable(id: string): UseMutationResult<void, Error, void> {
  return useMutation({ mutationFn: () => call<void>('DELETE', pathOf(id)) });
}
