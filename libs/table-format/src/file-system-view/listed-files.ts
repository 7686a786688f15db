import { vouchFrom, type NamedPaths, type Vouch } from '../file-group/vouched-files.ts';
import type { ListedFiles } from '../file-group/vouched-files.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { readFileListing } from '../metadata-table/read-indexes.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** Returns null if the table has no metadata table. */
export async function listedFilesOf(table: HudiTable): Promise<ListedFiles | null> {
  const metadata = await openMetadataTable(table);
  return metadata && readFileListing(metadata);
}

/** Detects a data table's stray files, from its commits and from the listing in its metadata table. */
export function vouchFor(table: HudiTable, named: NamedPaths = new Map()): Vouch {
  return vouchFrom(table, named, () => listedFilesOf(table));
}
