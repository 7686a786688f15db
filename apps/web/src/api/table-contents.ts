import type { Columns, FileGroup, FileSizes, Index, InstantDetail, InstantFile } from '@laketender/contracts';
import type { Partition, Property, Savepoint, Table, TimelineEntry } from '@laketender/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import { useListing, type Listing } from './client.ts';
import { useFilteredResource } from './resource.ts';

const pathOf = ({ id }: Table, part: string) => `/tables/${id}/${part}`;

/** Each of these costs a reading of storage, so they follow the table's own observations. */
const whenObserved = (table: Table) => ({ version: JSON.stringify(table.observation) });

const NEWEST_FIRST = { order: 'desc', limit: '200' };

export function useTimeline(table: Table): Listing<TimelineEntry> {
  // An observation stays the same when a plan is begun, or a write ends without a change.
  return useListing(pathOf(table, 'timeline'), NEWEST_FIRST, { ...whenObserved(table), everyMs: 30_000 });
}

export function useArchivedInstants(table: Table, enabled: boolean): Listing<TimelineEntry> {
  return useListing(pathOf(table, 'archived-instants'), NEWEST_FIRST, { ...whenObserved(table), enabled });
}

export function useInstant(
  table: Table,
  { time, action, state }: TimelineEntry,
): UseQueryResult<InstantDetail> {
  return useFilteredResource(pathOf(table, `instants/${time}`), { action }, { version: state });
}

export function useInstantFiles(table: Table, { time, action, state }: TimelineEntry): Listing<InstantFile> {
  return useListing(pathOf(table, `instants/${time}/files`), { action }, { version: state });
}

export function useSavepoints(table: Table): Listing<Savepoint> {
  return useListing(pathOf(table, 'savepoints'), NEWEST_FIRST, whenObserved(table));
}

export function usePartitions(table: Table, query: { sort: string; search: string }): Listing<Partition> {
  return useListing(pathOf(table, 'partitions'), { ...query, limit: '500' }, whenObserved(table));
}

export function useFileSizes(table: Table, partition: string): UseQueryResult<FileSizes> {
  return useFilteredResource(
    pathOf(table, 'file-sizes'),
    { partition: partition || undefined },
    whenObserved(table),
  );
}

export function useFileGroups(table: Table, partition: string): Listing<FileGroup> {
  return useListing(pathOf(table, 'file-groups'), { partition }, whenObserved(table));
}

export function useColumns(table: Table): UseQueryResult<Columns> {
  return useFilteredResource(pathOf(table, 'schema'), {}, whenObserved(table));
}

export function useProperties(table: Table): Listing<Property> {
  return useListing(pathOf(table, 'properties'), {}, whenObserved(table));
}

export function useIndexes(table: Table): Listing<Index> {
  return useListing(pathOf(table, 'indexes'), {}, whenObserved(table));
}
