import { randomUUID } from 'node:crypto';
import * as format from '@laketender/table-format';
import type { Attempt, FileSlice } from '@laketender/table-format';
import { codecLike } from '../base-file/compression.ts';
import { publishedFile, type PublishedFile } from '../base-file/published-file.ts';
import { writeBaseFile } from '../base-file/write-base-file.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { footprintOf } from '../service/outcome.ts';
import type { FileGroupReceipt } from './receipt.ts';

export interface CompactedSlice extends PublishedFile {
  receipt: FileGroupReceipt;
}

/**
 * Folds a file slice's logs into a new base file. The slice itself stays untouched until it is cleaned.
 * `usualCodec` is for a slice that has no base file.
 */
export async function compactSlice(
  bench: Workbench,
  shape: TableShape,
  slice: FileSlice,
  attempt: Attempt,
  usualCodec: string | null,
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
    codec: codecLike(prepared.base?.codec ?? usualCodec),
    hasKeys: shape.table.config.hasMetaFields,
  };
  const written = await writeBaseFile(bench, merged.rows, target, `merge ${describeSlice(shape, slice)}`);
  await bench.meanwhile(() => attempt.publish(partition, name, path));

  const { rows, checksum, inserts, updates, size } = written;
  const deletes = (prepared.base?.rows ?? 0) + inserts - rows;
  return {
    ...publishedFile(shape.table, { partition, fileId, fileName: name }, written, {
      prevCommit: slice.baseInstant,
      numDeletes: deletes,
      totalLogRecords: merged.logEvents,
      totalLogBlocks: prepared.log?.blocks.length ?? 0,
      totalLogFilesCompacted: slice.logFiles.length,
      totalLogSizeCompacted: format.logBytesOf(slice),
      totalUpdatedRecordsCompacted: inserts + updates + deletes,
    }),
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
  };
}
