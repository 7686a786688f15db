import type { WritableStorage } from '@laketender/storage/storage';
import type { HudiTable } from '../table/hudi-table.ts';
import { indexDefinitionsPathOf, readIndexDefinitions, type StoredDefinitions } from './index-definitions.ts';
import type { MaintainedIndexes } from './maintained-indexes.ts';
import type { NewBaseFile } from './new-base-file.ts';
import { storedRangeOf } from './stored-range.ts';

/** Hudi's default: the first 32 columns, and three meta columns. */
const MAX_INDEXED_COLUMNS = 35;

/**
 * Adds new columns to the definition of `column_stats`, as Hudi's next write would. Queries would then skip
 * files that have no ranges for those columns.
 */
export async function indexNewColumns(
  table: HudiTable,
  storage: WritableStorage,
  names: string[],
): Promise<void> {
  const columns = (await readIndexDefinitions(table)).get('column_stats')?.columns ?? [];
  const sourceFields = [...new Set([...columns, ...names])].slice(0, MAX_INDEXED_COLUMNS);
  if (columns.length > 0 && sourceFields.length > columns.length)
    await writeIndexedColumns(table, storage, sourceFields);
}

/**
 * Removes from `column_stats` the columns whose ranges in these files it cannot store: version 1 has no room
 * for a decimal with over 15 digits before the point. Hudi's own writers leave such a column out too, and its
 * readers then do not skip files by it. Returns whether any column was removed.
 */
export async function unindexWideColumns(
  { metadata: { data }, stats }: MaintainedIndexes,
  storage: WritableStorage,
  files: NewBaseFile[],
): Promise<boolean> {
  const wide = new Set(
    files.flatMap(({ columns }) =>
      columns
        .filter((column) => column.type.kind === 'decimal' && !storedRangeOf(column, stats.version))
        .map(({ name }) => name),
    ),
  );
  if (!stats.columns?.some((name) => wide.has(name))) return false;
  await writeIndexedColumns(
    data,
    storage,
    stats.columns.filter((name) => !wide.has(name)),
  );
  return true;
}

async function writeIndexedColumns(
  table: HudiTable,
  storage: WritableStorage,
  sourceFields: string[],
): Promise<void> {
  const path = indexDefinitionsPathOf(table);
  const stored = JSON.parse((await storage.read(path)).toString()) as StoredDefinitions;
  Object.assign(stored.indexDefinitions!.column_stats!, { sourceFields });
  await storage.write(path, Buffer.from(JSON.stringify(stored, null, 2)));
}
