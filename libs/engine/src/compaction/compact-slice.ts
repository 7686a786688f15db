import { randomUUID } from 'node:crypto';
import * as format from '@laketender/table-format';
import type { Attempt, FileSlice, NewBaseFile, WriteStat } from '@laketender/table-format';
import { codecLike } from '../base-file/compression.ts';
import { writeBaseFile, type WrittenFile } from '../base-file/write-base-file.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { footprintOf } from '../service/outcome.ts';
import type { FileGroupReceipt } from './receipt.ts';

export interface CompactedSlice {
  file: NewBaseFile;
  stat: WriteStat;
  receipt: FileGroupReceipt;
}

/** Folds a file slice's logs into a new base file. The slice itself stays untouched until it is cleaned. */
export async function compactSlice(
  bench: Workbench,
  shape: TableShape,
  slice: FileSlice,
  attempt: Attempt,
): Promise<CompactedSlice> {
  const { partition, fileId } = slice;
  const name = attempt.newBaseFileName(fileId);
  const prepared = await prepareSlice(shape, slice, { until: attempt.instantTime });
  const merged = await mergeSlice(bench, shape, prepared);
  // A bucket index gives file groups in different partitions the same id.
  const path = attempt.stagingPath(`${randomUUID()}.staged`);
  const target = {
    name,
    path,
    schema: shape.schema,
    codec: codecLike(prepared.base?.codec),
    hasKeys: shape.table.config.hasMetaFields,
  };
  const written = await writeBaseFile(bench, merged.rows, target, `merge ${describeSlice(shape, slice)}`);
  await attempt.publish(partition, name, path);

  const { rows, checksum, inserts, updates, size } = written;
  const deletes = (prepared.base?.rows ?? 0) + inserts - rows;
  return {
    file: {
      partition,
      fileId,
      fileName: name,
      size,
      columns: written.columns,
      bloomFilter: bloomFilterOf(shape, written),
    },
    receipt: {
      partition,
      fileId,
      baseFile: name,
      rows,
      checksum,
      inserts,
      updates,
      deletes,
      before: footprintOf(slice),
      after: { files: 1, bytes: size },
    },
    stat: {
      fileId,
      partitionPath: partition,
      path: format.joinPath(partition, name),
      prevCommit: slice.baseInstant,
      numWrites: rows,
      numInserts: inserts,
      numUpdateWrites: updates,
      numDeletes: deletes,
      totalWriteBytes: size,
      fileSizeInBytes: size,
      totalLogRecords: merged.logEvents,
      totalLogBlocks: prepared.log?.blocks.length ?? 0,
      totalLogFilesCompacted: slice.logFiles.length,
      totalLogSizeCompacted: format.logBytesOf(slice),
      totalUpdatedRecordsCompacted: inserts + updates + deletes,
    },
  };
}

/** A filter is large, so it is kept until the commit only if the metadata table wants it. */
function bloomFilterOf({ table }: TableShape, { footer }: WrittenFile): NewBaseFile['bloomFilter'] {
  const [serialized, type] = [footer[format.BLOOM_FOOTER_KEYS.filter], footer[format.BLOOM_FOOTER_KEYS.type]];
  return serialized && type && table.config.metadataPartitions.includes('bloom_filters')
    ? { type, serialized }
    : null;
}
