import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { LockSpec } from '@laketender/locks/lock-spec';
import { openStorage, openWritableStorage } from '@laketender/storage/open-storage';
import type { Storage, WritableStorage } from '@laketender/storage/storage';
import {
  loadTable,
  openTable,
  type HudiTable,
  type OpenOptions,
} from '@laketender/table-format/table/hudi-table';

// The command line and the worker open a table's storage here, and the services take it from the handle.

/** Where a table is, and what its operator has declared about its writers. */
export interface TableAddress {
  location: string;
  lock: LockSpec;
  writer?: WriterDeclaration | undefined;
}

/** A table that can only be read. */
export interface ReadHandle {
  storage: Storage;
  writer: WriterDeclaration;
}

/** A table that a service may change, under its writers' lock. */
export interface TableHandle extends ReadHandle {
  storage: WritableStorage;
  lock: LockSpec;
}

/** Call it inside `withCleanRefusals`, which follows the changes to the storage that is opened there. */
export function openTableHandle({ location, lock, writer = {} }: TableAddress): TableHandle {
  return { storage: openWritableStorage(location), lock, writer };
}

export function openReadHandle({ location, writer = {} }: Omit<TableAddress, 'lock'>): ReadHandle {
  return { storage: openStorage(location), writer };
}

/** Reads the table's properties and timeline, and refuses a format that `use` does not allow. */
export function openTableOf(
  { storage, writer }: ReadHandle,
  use: Pick<OpenOptions, 'forHudi' | 'readsNoRows' | 'isRestoring'> = {},
): Promise<HudiTable> {
  return openTable(storage, { ...use, writer, timezone: writer.timezone });
}

/** Reads the table's properties and timeline whatever its format, for the checks that precede the choice of an engine. */
export function loadTableOf({ storage, writer }: ReadHandle): Promise<HudiTable> {
  return loadTable(storage, { writer, timezone: writer.timezone });
}
