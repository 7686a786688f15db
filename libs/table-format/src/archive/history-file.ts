import { gzipSync } from 'node:zlib';
import type { SchemaElement } from 'hyparquet';
import { ByteWriter, ParquetWriter } from 'hyparquet-writer';
import type { HistoryFile, HistoryRow } from '../timeline/lsm-history.ts';

export const HISTORY_COLUMNS: (keyof HistoryRow)[] = [
  'instantTime',
  'completionTime',
  'action',
  'metadata',
  'plan',
  'version',
];

const BYTES = { type: 'BYTE_ARRAY', repetition_type: 'OPTIONAL' } as const;
const TEXT = { ...BYTES, converted_type: 'UTF8' } as const;
const SCHEMA: SchemaElement[] = [
  { name: 'org.apache.hudi.avro.model.HoodieLSMTimelineInstant', num_children: HISTORY_COLUMNS.length },
  { name: 'instantTime', ...TEXT },
  { name: 'completionTime', ...TEXT },
  { name: 'action', ...TEXT },
  { name: 'metadata', ...BYTES },
  { name: 'plan', ...BYTES },
  { name: 'version', type: 'INT32', repetition_type: 'REQUIRED' },
];
const ROW_GROUP_BYTES = 16 * 1024 * 1024;

export interface EncodedHistory {
  file: HistoryFile;
  bytes: Uint8Array;
  rows: number;
}

/** Encodes one or more rows as a history file, keeping only one row group of them in memory at a time. */
export async function encodeHistoryFile(
  batches: Iterable<HistoryRow[]> | AsyncIterable<HistoryRow[]>,
  layer: number,
): Promise<EncodedHistory> {
  const output = new ByteWriter();
  const compressors = { GZIP: (bytes: Uint8Array) => gzipSync(bytes) };
  const writer = new ParquetWriter({
    writer: output,
    schema: SCHEMA,
    codec: 'GZIP',
    compressors,
    statistics: false,
  });
  const times: string[] = [];
  for await (const group of rowGroupsOf(batches)) {
    for (const { instantTime } of group) times.push(instantTime);
    const columnData = HISTORY_COLUMNS.map((name) => ({
      name,
      data: group.map((row) => row[name] ?? null),
      encoding: 'PLAIN' as const,
      offsetIndex: false,
    }));
    await writer.write({ columnData, rowGroupSize: group.length });
  }
  await writer.finish();
  const bytes = output.getBytes();
  const [first = '', last = ''] = [times.sort()[0], times.at(-1)];
  const file = { name: `${first}_${last}_${layer}.parquet`, size: bytes.length, first, last, layer };
  return { file, bytes, rows: times.length };
}

async function* rowGroupsOf(
  batches: Iterable<HistoryRow[]> | AsyncIterable<HistoryRow[]>,
): AsyncGenerator<HistoryRow[]> {
  let group: HistoryRow[] = [];
  let size = 0;
  for await (const rows of batches) {
    for (const row of rows) {
      group.push(row);
      size += (row.metadata?.length ?? 0) + (row.plan?.length ?? 0);
      if (size < ROW_GROUP_BYTES) continue;
      yield group;
      [group, size] = [[], 0];
    }
  }
  if (group.length > 0) yield group;
}
