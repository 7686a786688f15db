import { DamagedFileError, UnsupportedError } from '@laketender/common/errors';
import { fileNameOf, joinPath, withFile } from '@laketender/storage/storage';
import { OPERATION_FIELD, parseSchema, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { scanLogFile } from '@laketender/table-format/log/log-block';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText } from '@laketender/table-format/timeline/instant';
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
  return columns.some(({ name }) => name === OPERATION_FIELD);
}

/** Yields one file of each commit, newest first. The slices' files follow, in case all commits are empty. */
async function* newestFiles({ timeline }: HudiTable, slices: FileSlice[]): AsyncGenerator<string> {
  for (const instant of timeline.completedWrites.toReversed()) {
    const { partitionToWriteStats } = await timeline.commitMetadata(instant);
    yield* Object.entries(partitionToWriteStats)
      .flatMap(([partition, stats]) =>
        stats.flatMap(({ path, numWrites }) =>
          path && numWrites ? joinPath(partition, fileNameOf(path)) : [],
        ),
      )
      .slice(-1);
  }
  const files = slices.flatMap(({ partition, baseFile, logFiles }) => {
    const newest = logFiles.at(-1) ?? baseFile;
    return newest ? { instant: newest.instant, path: joinPath(partition, newest.name) } : [];
  });
  yield* files.sort((a, b) => compareText(b.instant, a.instant)).map(({ path }) => path);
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
    if (!parseLogFileName(fileNameOf(path))) return [];
    const { blocks } = await withFile(storage, path, scanLogFile);
    const schema = blocks.findLast(
      ({ type, header }) => type !== 'delete' && header.schema && timeline.isCommitted(header.instant ?? ''),
    )?.header.schema;
    return schema ? parseSchema(schema, storage.describe(path)).fields : [];
  } catch (error) {
    if (error instanceof DamagedFileError || error instanceof UnsupportedError) return [];
    throw error;
  }
}
