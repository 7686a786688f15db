import { parsing } from '@laketender/common/errors';
import { groupBy } from '@laketender/common/group-by';
import { fileNameOf, type Storage } from '@laketender/storage/storage';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import type { CancelledSlice, RollbackFiles } from './rollback-files.ts';
import { pathInPlan } from './path-in-plan.ts';

/** An instant, as rollbacks and restores name it. */
export interface InstantInfo {
  commitTime: string;
  action: string;
}

export interface RollbackPlan {
  target: InstantInfo;
  plannedBy: 'laketender' | 'writer';
  /**
   * The files that the plan deletes, relative to the table. They are only reported: our rollback deletes the
   * files that it finds itself.
   */
  files: { partition: string; name: string }[];
}

interface StoredPlan {
  instantToRollback: InstantInfo | null;
  RollbackRequests: { partitionPath: string; filesToBeDeleted: string[] | null }[] | null;
  plannedByLaketender?: boolean | null;
}

export const INSTANT_INFO = modelRecord('HoodieInstantInfo', { commitTime: 'string', action: 'string' });

// Hudi ignores a field that it does not know, such as `plannedByLaketender`.
const PLAN = modelRecord('HoodieRollbackPlan', {
  instantToRollback: INSTANT_INFO,
  RollbackRequests: arrayOf(
    modelRecord('HoodieRollbackRequest', {
      partitionPath: 'string',
      fileId: 'string',
      latestBaseInstant: 'string',
      filesToBeDeleted: arrayOf('string'),
      logBlocksToBeDeleted: mapOf('long'),
    }),
  ),
  version: 'int',
  plannedByLaketender: 'boolean',
});

export const ROLLBACK_METADATA = modelRecord('HoodieRollbackMetadata', {
  startRollbackTime: 'string',
  timeTakenInMillis: 'long',
  totalFilesDeleted: 'int',
  commitsRollback: arrayOf('string'),
  partitionMetadata: mapOf(
    modelRecord('HoodieRollbackPartitionMetadata', {
      partitionPath: 'string',
      successDeleteFiles: arrayOf('string'),
      failedDeleteFiles: arrayOf('string'),
      rollbackLogFiles: mapOf('long'),
      logFilesFromFailedCommit: mapOf('long'),
    }),
  ),
  version: 'int',
  instantsRollback: arrayOf(INSTANT_INFO),
});

/** Encodes a rollback plan that Hudi can finish if this process dies. */
export function encodeRollbackPlan(
  storage: Storage,
  target: InstantInfo,
  { files, slices }: RollbackFiles,
): Buffer {
  const deletes = files.map(({ partition, name, fileId }) => ({
    partitionPath: partition,
    fileId,
    latestBaseInstant: target.commitTime,
    filesToBeDeleted: [pathInPlan(storage.location, partition, name)],
    logBlocksToBeDeleted: {},
  }));
  const blocks = slices.map(({ partition, fileId, baseInstant, logs }) => ({
    partitionPath: partition,
    fileId,
    latestBaseInstant: baseInstant,
    filesToBeDeleted: [],
    logBlocksToBeDeleted: Object.fromEntries(logs.map(({ name, size }) => [name, size])),
  }));
  return writeContainer(PLAN, {
    instantToRollback: target,
    RollbackRequests: [...deletes, ...blocks],
    version: 1,
    plannedByLaketender: true,
  });
}

export function decodeRollbackPlan(bytes: Buffer, file: string): RollbackPlan {
  const stored = readContainer(bytes, file, PLAN, ['commitTime', 'action', 'partitionPath']) as StoredPlan;
  return parsing(file, 'its rollback plan', () => {
    const target = stored.instantToRollback;
    if (!target || !/^\d+$/.test(target.commitTime)) throw new Error('it names no instant');
    return {
      target: { commitTime: target.commitTime, action: target.action },
      plannedBy: stored.plannedByLaketender ? 'laketender' : 'writer',
      files: (stored.RollbackRequests ?? []).flatMap(({ partitionPath: partition, filesToBeDeleted }) =>
        (filesToBeDeleted ?? []).map((path) => ({ partition, name: fileNameOf(path) })),
      ),
    };
  });
}

export interface RollbackRecord {
  time: string;
  target: InstantInfo;
  tookMs: number;
  deleted: RollbackPlan['files'];
  slices: CancelledSlice[];
}

/** The content of a completed rollback. A restore holds one for each write that it undid. */
export function rollbackMetadataOf(storage: Storage, record: RollbackRecord): object {
  const { time, target, tookMs, deleted, slices } = record;
  const names = groupBy(deleted, ({ partition }) => partition);
  const cancelled = groupBy(slices, ({ partition }) => partition);
  let totalFilesDeleted = 0;
  const partitions = [...new Set([...names.keys(), ...cancelled.keys()])].map((partition) => {
    const pathOf = ({ name }: { name: string }): string => pathInPlan(storage.location, partition, name);
    const logs = (cancelled.get(partition) ?? []).flatMap((slice) => slice.logs);
    const sizesOf = (cancels: boolean): Record<string, number> =>
      Object.fromEntries(logs.filter((log) => log.cancels === cancels).map((log) => [pathOf(log), log.size]));
    const successDeleteFiles = [...new Set(names.get(partition)?.map(pathOf))];
    totalFilesDeleted += successDeleteFiles.length;
    return {
      partitionPath: partition,
      successDeleteFiles,
      failedDeleteFiles: [],
      rollbackLogFiles: sizesOf(true),
      logFilesFromFailedCommit: sizesOf(false),
    };
  });
  return {
    startRollbackTime: time,
    timeTakenInMillis: tookMs,
    totalFilesDeleted,
    commitsRollback: [target.commitTime],
    partitionMetadata: Object.fromEntries(partitions.map((each) => [each.partitionPath, each])),
    version: 1,
    instantsRollback: [target],
  };
}
