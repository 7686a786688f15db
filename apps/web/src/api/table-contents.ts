import type { Page } from '@laketender/contracts/paging';
import type {
  Columns,
  FileGroup,
  FileSizes,
  Index,
  InstantDetail,
  InstantFile,
  Partition,
  Property,
  TimelineEntry,
} from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { Savepoint } from '@laketender/contracts/timeline';
import type { UseQueryResult } from '@tanstack/react-query';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Query } from './core/routes.ts';

/** Each query below reads storage, so it is refetched when the table's observation changes. */
const whenObserved = (table: Table) => ({ version: table.observation });

const pathOf = ({ id }: Table) => ({ id });

const NEWEST_FIRST = { order: 'desc', limit: 200 } as const;

export function useTimeline(table: Table): Listing<TimelineEntry> {
  // Also polled, because the observation stays the same when a plan starts to run, or when a write ends
  // without changing anything.
  return useListing(
    '/tables/{id}/timeline',
    { path: pathOf(table), query: NEWEST_FIRST },
    { ...whenObserved(table), everyMs: 30_000 },
  );
}

/** Fetches the newest instants when the page opens. Unlike `useTimeline`, it does not poll. */
export function useLatestInstants(table: Table): UseQueryResult<Page<TimelineEntry>> {
  return useGet('/tables/{id}/timeline', { path: pathOf(table), query: { order: 'desc' } });
}

export function useArchivedInstants(table: Table, enabled: boolean): Listing<TimelineEntry> {
  return useListing(
    '/tables/{id}/archived-instants',
    { path: pathOf(table), query: NEWEST_FIRST },
    { ...whenObserved(table), enabled },
  );
}

export function useInstant(
  { id }: Table,
  { time, action, state }: TimelineEntry,
): UseQueryResult<InstantDetail> {
  return useGet(
    '/tables/{id}/instants/{time}',
    { path: { id, time }, query: { action } },
    { version: state },
  );
}

export function useInstantFiles({ id }: Table, { time, action, state }: TimelineEntry): Listing<InstantFile> {
  return useListing(
    '/tables/{id}/instants/{time}/files',
    { path: { id, time }, query: { action } },
    { version: state },
  );
}

export function useSavepoints(table: Table): Listing<Savepoint> {
  return useListing(
    '/tables/{id}/savepoints',
    { path: pathOf(table), query: NEWEST_FIRST },
    whenObserved(table),
  );
}

export function usePartitions(
  table: Table,
  query: Pick<Query<'/tables/{id}/partitions'>, 'sort' | 'search'>,
): Listing<Partition> {
  return useListing(
    '/tables/{id}/partitions',
    { path: pathOf(table), query: { ...query, limit: 500 } },
    whenObserved(table),
  );
}

export function useFileSizes(table: Table, partition: string): UseQueryResult<FileSizes> {
  return useGet(
    '/tables/{id}/file-sizes',
    { path: pathOf(table), query: { partition } },
    whenObserved(table),
  );
}

export function useFileGroups(table: Table, partition: string): Listing<FileGroup> {
  return useListing(
    '/tables/{id}/file-groups',
    { path: pathOf(table), query: { partition } },
    whenObserved(table),
  );
}

export function useColumns(table: Table): UseQueryResult<Columns> {
  return useGet('/tables/{id}/schema', { path: pathOf(table) }, whenObserved(table));
}

export function useProperties(table: Table): Listing<Property> {
  return useListing('/tables/{id}/properties', { path: pathOf(table) }, whenObserved(table));
}

export function useIndexes(table: Table): Listing<Index> {
  return useListing('/tables/{id}/indexes', { path: pathOf(table) }, whenObserved(table));
}
