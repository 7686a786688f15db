import { parsing, RefusedError } from '@laketender/common/errors';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import { pathInPlan } from './path-in-plan.ts';

/** The key in a clean's extra metadata for the comma-separated list of the savepoints that it respected. */
export const SAVEPOINTS_KEY = 'savepointed_timestamps';

export interface CleanPlan {
  /** The cleaning policy under Hudi's name, such as `KEEP_LATEST_COMMITS`. */
  policy: string;
  /**
   * Hudi archives no `replacecommit` from this instant on. If this is null, it uses the clean's own instant.
   */
  earliestToRetain: { time: string; action: string } | null;
  /** Hudi plans no further clean until a write after this one has completed. */
  lastCompletedWrite: string;
  /** The names of the files to delete, by partition. */
  files: Map<string, string[]>;
  /** Hudi deletes these folders with whatever they contain when the clean runs. */
  droppedPartitions: string[];
  extraMetadata: Record<string, string>;
}

interface StoredFile {
  filePath: string | null;
  isBootstrapBaseFile: boolean | null;
}

interface StoredPlan {
  earliestInstantToRetain: { timestamp: string; action: string; state: string } | null;
  lastCompletedCommitTimestamp?: string | null;
  policy: string;
  /** Plan version 1 lists file names here. Version 2 lists absolute paths in the field below. */
  filesToBeDeletedPerPartition: Record<string, string[]> | null;
  version?: number | null;
  filePathsToBeDeletedPerPartition?: Record<string, StoredFile[]> | null;
  partitionsToBeDeleted?: string[] | null;
  extraMetadata?: Record<string, string> | null;
}

const SCHEMA = modelRecord('HoodieCleanerPlan', {
  earliestInstantToRetain: modelRecord('HoodieActionInstant', {
    timestamp: 'string',
    action: 'string',
    state: 'string',
  }),
  lastCompletedCommitTimestamp: 'string',
  policy: 'string',
  filesToBeDeletedPerPartition: mapOf(arrayOf('string')),
  version: 'int',
  filePathsToBeDeletedPerPartition: mapOf(
    arrayOf(modelRecord('HoodieCleanFileInfo', { filePath: 'string', isBootstrapBaseFile: 'boolean' })),
  ),
  partitionsToBeDeleted: arrayOf('string'),
  extraMetadata: mapOf('string'),
});

export function cleansOf({ timeline }: HudiTable): Instant[] {
  return timeline.instants.filter(({ action }) => action === 'clean');
}

export async function readCleanPlan({ storage, timeline }: HudiTable, instant: Instant): Promise<CleanPlan> {
  const path = timeline.pathOf(instant, 'requested');
  return decodeCleanPlan(await storage.read(path), storage.describe(path));
}

export function decodeCleanPlan(bytes: Buffer, file: string): CleanPlan {
  const stored = readContainer(bytes, file, SCHEMA) as StoredPlan;
  return parsing(file, 'its clean plan', () => {
    if (typeof stored.policy !== 'string') throw new Error('it names no policy');
    const earliest = stored.earliestInstantToRetain;
    const files = new Map(Object.entries(stored.filesToBeDeletedPerPartition ?? {}));
    for (const [partition, paths] of Object.entries(stored.filePathsToBeDeletedPerPartition ?? {})) {
      files.set(
        partition,
        paths.map((path) => nameIn(partition, path, file)),
      );
    }
    return {
      policy: stored.policy,
      earliestToRetain: earliest?.timestamp ? { time: earliest.timestamp, action: earliest.action } : null,
      lastCompletedWrite: stored.lastCompletedCommitTimestamp ?? '',
      files,
      droppedPartitions: stored.partitionsToBeDeleted ?? [],
      extraMetadata: stored.extraMetadata ?? {},
    };
  });
}

export function encodeCleanPlan(plan: CleanPlan, location: string): Buffer {
  const pathsOf = (partition: string, names: string[]): StoredFile[] =>
    names.map((name) => ({ filePath: pathInPlan(location, partition, name), isBootstrapBaseFile: false }));
  const earliest = plan.earliestToRetain;
  const stored: StoredPlan = {
    earliestInstantToRetain: earliest && {
      timestamp: earliest.time,
      action: earliest.action,
      state: 'COMPLETED',
    },
    lastCompletedCommitTimestamp: plan.lastCompletedWrite,
    policy: plan.policy,
    filesToBeDeletedPerPartition: {},
    version: 2,
    filePathsToBeDeletedPerPartition: Object.fromEntries(
      [...plan.files].map(([partition, names]) => [partition, pathsOf(partition, names)]),
    ),
    partitionsToBeDeleted: plan.droppedPartitions,
    extraMetadata: plan.extraMetadata,
  };
  return writeContainer(SCHEMA, stored);
}

/**
 * Returns the file name of a path in a plan. The table may have been copied since the plan was made, so only
 * the path's partition and file name matter.
 */
function nameIn(partition: string, { filePath, isBootstrapBaseFile }: StoredFile, file: string): string {
  const path = filePath ?? '';
  const name = fileNameOf(path);
  if (
    isBootstrapBaseFile ||
    !path.endsWith(`/${joinPath(partition, name)}`) ||
    path.split('/').includes('..')
  ) {
    throw new RefusedError(
      `${file} would delete ${JSON.stringify(path)}, which is outside the partition ${JSON.stringify(partition)}.`,
    );
  }
  return name;
}
