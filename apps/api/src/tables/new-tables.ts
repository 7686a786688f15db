import type { LockSpec } from '@laketender/locks/lock-spec';
import { storageProviderOf } from '@laketender/storage/location';
import type { Store } from '@laketender/store/store';
import { ConflictException } from '@nestjs/common';

// Code that ingestions, pipelines and projections share for creating a table.

export const TABLE_TYPES = {
  mor: 'MERGE_ON_READ',
  cow: 'COPY_ON_WRITE',
  MERGE_ON_READ: 'MERGE_ON_READ',
  COPY_ON_WRITE: 'COPY_ON_WRITE',
} as const;

export function usualLockOf(path: string): LockSpec {
  return { provider: storageProviderOf(path).locks[0] ?? 'none' };
}

export function columnsIn(names: string | string[] | undefined): string[] | undefined {
  return typeof names === 'string' ? names.split(',').map((name) => name.trim()) : names;
}

export function parentsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/**
 * Refuses a path inside another table, since Hudi would take the new table's folders for that table's
 * partitions.
 */
export async function checkOutsideTables(store: Store, path: string): Promise<void> {
  const [outer] = await store.tablePaths.tablesAt(parentsOf(path), undefined);
  if (outer) throw new ConflictException(`${path} is inside the table ${outer.name}.`);
}
