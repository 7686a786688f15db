import { openMetadataTable, type MetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** A table and its metadata table at about one moment. A look and the doctor's rules can share one. */
export interface Reading {
  table: HudiTable;
  /** It is read when it is first asked for. */
  metadata: () => Promise<MetadataTable | null>;
}

export function readingOf(table: HudiTable): Reading {
  return { table, metadata: once(() => openMetadataTable(table)) };
}

export function once<T>(read: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= read());
}
