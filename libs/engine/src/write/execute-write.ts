import { mapConcurrent } from '@laketender/common/concurrency';
import { isPrimitive } from '@laketender/table-format/avro/table-schema';
import type { MetadataChanges } from '@laketender/table-format/metadata-table/delta-commit';
import { typeAt } from '@laketender/table-format/record/key-generator';
import type { ServiceSession } from '@laketender/table-format/session/service-session';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata, WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { WriteAttempt } from '@laketender/table-format/write/write-attempt';
import { byPartition } from '../base-file/published-file.ts';
import { codecOfNewest } from '../merge/base-footers.ts';
import type { Batch } from './batch.ts';
import { checkConflicts } from './conflicts.ts';
import { KeyChanges } from './key-changes.ts';
import type { WritePlan } from './plan-write.ts';
import type { WriteOperation } from './receipt.ts';
import { splitBatch } from './split-batch.ts';
import { writeGroup, type StagedFile } from './write-group.ts';

interface Execution {
  session: ServiceSession;
  attempt: WriteAttempt;
  batch: Batch;
  operation: WriteOperation;
  extraMetadata: Record<string, string>;
}

const PUBLISH_CONCURRENCY = 4;

/**
 * Stages every file, and only then publishes them. So most conflicts are found while there is nothing to roll
 * back.
 */
export async function executeWrite(plan: WritePlan, execution: Execution): Promise<StagedFile[]> {
  const { session, attempt, batch, operation } = execution;
  const { shape, changes, targets } = plan;
  const commitOf = (stats: WriteStat[], extraMetadata: Record<string, string>): CommitMetadata => ({
    partitionToWriteStats: byPartition(
      stats,
      ({ partitionPath }) => partitionPath ?? '',
      (stat) => stat,
    ),
    compacted: false,
    operationType: operation.toUpperCase().replace('-', '_'),
    extraMetadata,
  });
  const check = (now: HudiTable): Promise<void> =>
    checkConflicts(now, plan, attempt.time, session.hasWriters);
  await check(shape.table);
  const keyChanges = await KeyChanges.open(plan, attempt.time, session.clock);
  const profile = changes.map(({ partition, fileId, stored }) => ({
    partitionPath: partition,
    fileId,
    prevCommit: stored?.group.slices.at(-1)?.baseInstant ?? 'null',
  }));
  await attempt.announce(commitOf(profile, {}));

  const logs = await splitBatch(batch, plan, attempt);
  const slices = targets.flatMap(({ stored }) => stored?.slice ?? []);
  const usualCodec = await codecOfNewest(shape.table.storage, slices);
  const staged: StagedFile[] = [];
  for (const change of changes)
    staged.push(await writeGroup(change, logs.get(change.grp)!, { plan, attempt, keyChanges, usualCodec }));
  const indexChanges: MetadataChanges = (await keyChanges?.finish()) ?? new Map<string, never>();

  await check(await reloadTable(shape.table));
  await mapConcurrent(PUBLISH_CONCURRENCY, staged, ({ file, path, isNewGroup }) =>
    attempt.publish(file.partition, file.fileName, path, isNewGroup),
  );
  const known = new Set(slices.map(({ partition }) => partition));
  await attempt.commit({
    metadata: commitOf(
      staged.map(({ stat }) => stat),
      { ...shape.recorded, ...execution.extraMetadata },
    ),
    files: staged.map(({ file }) => file),
    additions: {
      partitions: new Set(
        changes.map(({ partition }) => partition).filter((partition) => !known.has(partition)),
      ),
      columns: plan.addedColumns.filter((name) => isPrimitive(typeAt(plan.schema.fields, name)!)),
      widened: plan.widenedColumns,
    },
    keyChanges: indexChanges,
    checkConflicts: check,
  });
  return staged;
}
