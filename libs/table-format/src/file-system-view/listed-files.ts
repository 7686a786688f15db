import {
  committedFileCheckFrom,
  type CommittedFileCheck,
  type ListedFiles,
  type NamedPaths,
} from '../file-group/committed-file-check.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { readFileListing } from '../metadata-table/read-indexes.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** Reads the files that the metadata table lists. Returns null if the table has no metadata table. */
export async function listedFilesOf(table: HudiTable): Promise<ListedFiles | null> {
  const metadata = await openMetadataTable(table);
  return metadata && readFileListing(metadata);
}

/** Detects a data table's stray files, from its commits and from the listing in its metadata table. */
export function committedFileCheckOf(table: HudiTable, named: NamedPaths = new Map()): CommittedFileCheck {
  return committedFileCheckFrom(table, named, () => listedFilesOf(table));
}
