import { UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile } from '@laketender/storage/storage';
import type { FileSlice } from '../file-group/file-slice.ts';
import { scanLogFile } from '../log/log-block.ts';
import { readParquetFooter } from '../parquet/footer.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { readIndexDefinitions } from './index-definitions.ts';
import type { IndexKeys } from './keys.ts';
import type { MetadataTable } from './metadata-table.ts';
import type { NewBaseFile } from './new-base-file.ts';
import { mergeStats } from './read-indexes.ts';
import { RECORD_TYPE, type MetadataRecord, type StoredStats } from './record.ts';
import { readHistories } from './record-history.ts';
import { canMerge, unionOf } from './stored-range.ts';

// An expression index holds, for each file, the range or a bloom filter of a Spark function of one column. We do
// not evaluate that function. A rewrite adds no values, so the ranges of its inputs bound its outputs too.

export interface ExpressionIndex {
  /** The index's partition in the metadata table. */
  partition: string;
  column: string;
  type: 'column_stats' | 'bloom_filters';
}

/** New base files, and the slices from which all their rows come. */
export interface Rewritten {
  inputs: FileSlice[];
  outputs: NewBaseFile[];
}

interface InputFile {
  partition: string;
  name: string;
}

export function isExpressionIndex(partition: string): boolean {
  return partition.startsWith('expr_index_');
}

/** Returns the table's expression indexes. Refuses one whose definition we do not know. */
export async function expressionIndexesOf(table: HudiTable): Promise<ExpressionIndex[]> {
  const partitions = table.config.metadataPartitions.filter(isExpressionIndex);
  if (partitions.length === 0) return [];
  const definitions = await readIndexDefinitions(table);
  return partitions.map((partition) => {
    const { columns: [column, ...others] = [], type } = definitions.get(partition) ?? {};
    if (column !== undefined && others.length === 0 && (type === 'column_stats' || type === 'bloom_filters'))
      return { partition, column, type };
    throw new UnsupportedError(
      `${table.storage.location}: the expression index ${partition} is not defined as ranges or bloom filters of ` +
        'one column, so a native service would leave it out of date.',
    );
  });
}

/**
 * Returns a range for each new file. Hudi computes a partition's range from those of its files, so it would lose
 * the rows of a file without one. A file without a bloom filter is simply never skipped, and gets none.
 */
export async function expressionRecords(
  metadata: MetadataTable,
  { partition: index, column, type }: ExpressionIndex,
  rewritten: Rewritten[],
  keys: IndexKeys,
): Promise<MetadataRecord[]> {
  if (type !== 'column_stats') return [];
  const keyOf = ({ partition, name }: InputFile): string => keys.columnStats(column, partition, name);
  const wanted = new Set(rewritten.flatMap(({ inputs }) => inputs.flatMap(filesOf).map(keyOf)));
  const stored = new Map<string, StoredStats | undefined>();
  for await (const { key, records } of readHistories(metadata, index, (each) => wanted.has(each)))
    stored.set(key, mergeStats(records));

  const records: MetadataRecord[] = [];
  for (const { inputs, outputs } of rewritten) {
    const range = await rangeOfInputs(metadata.data, inputs.flatMap(filesOf), (file) =>
      stored.get(keyOf(file)),
    );
    if (!range) continue;
    for (const { partition, fileName } of outputs) {
      records.push({
        key: keyOf({ partition, name: fileName }),
        type: RECORD_TYPE.columnStats,
        ColumnStatsMetadata: { ...range, fileName, isTightBound: false },
      });
    }
  }
  return records;
}

/** Returns null if a file with rows has no range, or one of another type. Hudi never skips such a file. */
async function rangeOfInputs(
  table: HudiTable,
  files: InputFile[],
  rangeOf: (file: InputFile) => StoredStats | undefined,
): Promise<StoredStats | null> {
  let all: StoredStats | null = null;
  for (const file of files) {
    const range = rangeOf(file);
    if (range ? all && !canMerge(all, range) : await hasRows(table, file)) return null;
    if (range) all = all ? together(all, range) : range;
  }
  return all;
}

function together(a: StoredStats, b: StoredStats): StoredStats {
  const nullCount = (a.nullCount ?? 0n) + (b.nullCount ?? 0n);
  const valueCount = (a.valueCount ?? 0n) + (b.valueCount ?? 0n);
  const { minValue, maxValue, valueType = null } = unionOf(a, b);
  // Hudi takes a file for all null unless it counts more values than nulls.
  const leastCount = minValue === null ? 0n : nullCount + 1n;
  return {
    ...a,
    minValue,
    maxValue,
    valueType,
    nullCount,
    valueCount: valueCount > leastCount ? valueCount : leastCount,
  };
}

function filesOf({ partition, baseFile, logFiles }: FileSlice): InputFile[] {
  return [...(baseFile ? [baseFile] : []), ...logFiles].map(({ name }) => ({ partition, name }));
}

function hasRows({ storage }: HudiTable, { partition, name }: InputFile): Promise<boolean> {
  return withFile(storage, joinPath(partition, name), async (file) =>
    name.endsWith('.parquet')
      ? (await readParquetFooter(file)).rowCount > 0
      : (await scanLogFile(file)).blocks.some(({ type }) => type !== 'delete' && type !== 'command'),
  );
}
