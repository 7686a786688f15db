import {
  openMetadataTable,
  type MetadataTable,
} from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';

/**
 * A table and its metadata table, read at about the same moment. An observation and the doctor's rules can
 * share one reading.
 */
export interface Reading {
  table: HudiTable;
  /** Reads the metadata table on the first call. */
  metadata: () => Promise<MetadataTable | null>;
}

export function readingOf(table: HudiTable): Reading {
  return { table, metadata: once(() => openMetadataTable(table)) };
}

export function once<T>(read: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= read());
}
