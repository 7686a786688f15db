import type { Page } from '@laketender/contracts/paging';
import type { TablePolicy, Revision } from '@laketender/contracts/profiles';
import type { BulkChange, BulkOutcome, NewTableBody, Table, TableChange } from '@laketender/contracts/tables';
import { useMutation, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { refetch, store } from './core/cache.ts';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Filters, Query } from './core/routes.ts';

export function usePageOfTables(
  filters: Filters<'/tables'>,
  { isFrozen }: { isFrozen: boolean },
): UseQueryResult<Page<Table>> {
  // Polled, because sizes and backlogs change without an event.
  return useGet('/tables', { query: filters as Query<'/tables'> }, { everyMs: 10_000, enabled: !isFrozen });
}

/** Lists the first `limit` tables whose names contain `search`. */
export function useTablesLike(search: string, limit: number): Listing<Table> {
  return useListing('/tables', { query: { search, limit } });
}

export function useTable(id: string): UseQueryResult<Table> {
  return useGet('/tables/{id}', { path: { id } }, { everyMs: 3000 });
}

export function useRegisterTable(): UseMutationResult<Table, Error, NewTableBody> {
  return useMutation({ mutationFn: (body) => call('post', '/tables', { body }) });
}

export function changeTable(id: string, body: TableChange): Promise<Table> {
  return call('patch', '/tables/{id}', { path: { id }, body });
}

export function useChangeTable(id: string): UseMutationResult<Table, Error, TableChange> {
  return useMutation({
    mutationFn: (change) => changeTable(id, change),
    onSuccess: (table) => store('/tables/{id}', { path: { id } }, table),
  });
}

export function useBulkChange(): UseMutationResult<BulkOutcome, Error, BulkChange> {
  return useMutation({
    mutationFn: (body) => call('patch', '/tables', { body }),
    onSuccess: () => void refetch('/overview'),
  });
}

export function useUnregisterTable(id: string): UseMutationResult<void, Error, void> {
  return useMutation({ mutationFn: () => call('delete', '/tables/{id}', { path: { id } }) });
}

export function useTableVersions({ id }: Table): Listing<Revision<TablePolicy>> {
  return useListing('/tables/{id}/versions', { path: { id }, query: { limit: 20 } }, { everyMs: 10_000 });
}

export function revertTable(id: string, version: number): Promise<TablePolicy> {
  return call('post', '/tables/{id}/revert', { path: { id }, body: { version } });
}
