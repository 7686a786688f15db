import * as format from '@laketender/table-format';
import type { FileSlice, HudiTable, TableSchema } from '@laketender/table-format';
import { baseFooterOf } from './base-footers.ts';

/**
 * Whether the table's rows have the column `_hoodie_operation`. Neither the properties nor a commit's schema
 * say, so Hudi's readers check a file of the last commit, and we do the same. If the files that a service
 * writes disagreed, Flink would from then on show the changelog deletes in the table's remaining logs as
 * rows.
 */
export async function hasOperationField(
  table: HudiTable,
  schema: TableSchema,
  slices: FileSlice[],
): Promise<boolean> {
  if (isAmong(schema.fields)) return true;
  for await (const path of newestFiles(table, slices)) {
    const columns = await columnsOf(table, path);
    if (columns.length > 0) return isAmong(columns);
  }
  return false;
}

function isAmong(columns: { name: string }[]): boolean {
  return columns.some(({ name }) => name === format.OPERATION_FIELD);
}

/** Yields one file of each commit, newest first. The slices' files follow, in case all commits are empty. */
async function* newestFiles({ timeline }: HudiTable, slices: FileSlice[]): AsyncGenerator<string> {
  for (const instant of timeline.completedWrites.toReversed()) {
    const { partitionToWriteStats } = await timeline.commitMetadata(instant);
    yield* Object.entries(partitionToWriteStats)
      .flatMap(([partition, stats]) =>
        stats.flatMap(({ path, numWrites }) =>
          path && numWrites ? format.joinPath(partition, format.fileNameOf(path)) : [],
        ),
      )
      .slice(-1);
  }
  const files = slices.flatMap(({ partition, baseFile, logFiles }) => {
    const newest = logFiles.at(-1) ?? baseFile;
    return newest ? { instant: newest.instant, path: format.joinPath(partition, newest.name) } : [];
  });
  yield* files.sort((a, b) => format.compareText(b.instant, a.instant)).map(({ path }) => path);
}

/**
 * Returns a base or log file's columns, or none if they cannot be read from it. A lost or damaged file is
 * reported by the code that needs its rows.
 */
async function columnsOf({ storage, timeline }: HudiTable, path: string): Promise<{ name: string }[]> {
  const file = await storage.stat(path);
  if (!file) return [];
  try {
    if (path.endsWith('.parquet')) return (await baseFooterOf(storage, path, file)).fields;
    if (!format.parseLogFileName(format.fileNameOf(path))) return [];
    const { blocks } = await format.withFile(storage, path, format.scanLogFile);
    const schema = blocks.findLast(
      ({ type, header }) => type !== 'delete' && header.schema && timeline.isCommitted(header.instant ?? ''),
    )?.header.schema;
    return schema ? format.parseSchema(schema, storage.describe(path)).fields : [];
  } catch (error) {
    if (error instanceof format.DamagedFileError || error instanceof format.UnsupportedError) return [];
    throw error;
  }
}
