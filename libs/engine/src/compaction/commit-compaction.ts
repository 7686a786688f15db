import * as format from '@laketender/table-format';
import type { Attempt, ServiceResult } from '@laketender/table-format';
import { byPartition, type PublishedFile } from '../base-file/published-file.ts';
import type { TableShape } from '../merge/table-shape.ts';
import type { Execution } from '../service/execution.ts';
import type { CompactedSlice } from './compact-slices.ts';
import { guardingReturningKeys } from './returning-keys/guard.ts';
import { recordOfKeptRows } from './returning-keys/kept-rows-record.ts';
import { RowKeeper } from './returning-keys/keep-rows.ts';

/**
 * Commits the published files. In groups with returning keys, the files and their entries in `compacted` are
 * amended first.
 */
export function commitCompaction(
  execution: Execution,
  attempt: Attempt,
  shape: TableShape,
  compacted: CompactedSlice[],
): Promise<void> {
  const guarded = compacted.filter(({ receipt }) => receipt.deletes > 0);
  const keeper = new RowKeeper(shape, attempt, guarded);
  return guardingReturningKeys(
    execution,
    {
      shape,
      time: attempt.instantTime,
      groups: guarded.map(({ folded, file }) => ({ folded, newBaseFile: file })),
      onReturns: (db, groups) => keeper.keep(db, groups),
    },
    (besideWrites) => attempt.commit(() => resultOf(shape, compacted, keeper.deleteLogs), besideWrites),
  );
}

function resultOf(
  shape: TableShape,
  compacted: CompactedSlice[],
  deleteLogs: Pick<PublishedFile, 'file' | 'stat'>[],
): ServiceResult {
  const outputs = [...compacted, ...deleteLogs];
  const keptRows = compacted.flatMap(({ file, keptRows }): [string, number][] =>
    keptRows > 0 ? [[format.joinPath(file.partition, file.fileName), keptRows]] : [],
  );
  return {
    files: [...outputs.map(({ file }) => file), ...compacted.flatMap(({ changeFile }) => changeFile ?? [])],
    metadata: {
      partitionToWriteStats: byPartition(
        outputs,
        ({ file }) => file.partition,
        ({ stat }) => stat,
      ),
      compacted: true,
      operationType: 'COMPACT',
      extraMetadata: { ...shape.recorded, ...recordOfKeptRows(keptRows) },
    },
  };
}
