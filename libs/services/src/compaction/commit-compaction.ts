import { byPartition, type PublishedFile } from '@laketender/engine/base-file/published-file';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { joinPath } from '@laketender/storage/storage';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { ServiceResult } from '@laketender/table-format/transaction/rewrite';
import type { Execution } from '../service/execution.ts';
import { assertSameSchemaOnRead } from '../service/planning.ts';
import { guardingReturningKeys } from './returning-keys/guard.ts';
import { RowKeeper, type AmendedSlice } from './returning-keys/keep-rows.ts';
import { recordOfKeptRows } from './returning-keys/kept-rows-record.ts';

/**
 * Commits the published files. In groups with returning keys, the files and their entries in `compacted` are
 * amended first.
 */
export function commitCompaction(
  execution: Execution,
  attempt: Attempt,
  shape: TableShape,
  compacted: AmendedSlice[],
): Promise<void> {
  const guarded = compacted.filter(({ receipt }) => receipt.deletes > 0);
  const keeper = new RowKeeper(shape, attempt, guarded);
  // The check takes time under the lock, so it is made only where the schema can change under the plan.
  const mayChange =
    shape.columnNames.current !== undefined ||
    shape.table.timeline.pendingWrites.some(({ time }) => time < attempt.instantTime);
  const prepare: ServiceResult['prepare'] = mayChange
    ? ({ table }) => assertSameSchemaOnRead(table, shape.table, attempt.instantTime)
    : undefined;
  return guardingReturningKeys(
    execution,
    {
      shape,
      time: attempt.instantTime,
      groups: guarded.map(({ folded, file }) => ({ folded, newBaseFile: file })),
      onReturns: (db, groups) => keeper.keep(db, groups),
    },
    (concurrentWrites) =>
      attempt.commit(
        () => ({
          ...resultOf(shape, compacted, keeper.deleteLogs),
          prepare,
        }),
        concurrentWrites,
      ),
  );
}

function resultOf(
  shape: TableShape,
  compacted: AmendedSlice[],
  deleteLogs: Pick<PublishedFile, 'file' | 'stat'>[],
): ServiceResult {
  const outputs = [...compacted, ...deleteLogs];
  const keptRows = compacted.flatMap(({ file, keptRows }): [string, number][] =>
    keptRows > 0 ? [[joinPath(file.partition, file.fileName), keptRows]] : [],
  );
  return {
    files: [...outputs.map(({ file }) => file), ...compacted.flatMap(({ changeFile }) => changeFile ?? [])],
    rewritten: compacted.map(({ folded, file }) => ({ inputs: [folded], outputs: [file] })),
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
