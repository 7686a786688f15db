import { parsing } from '@laketender/common/errors';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import type { CleanPlan } from './clean-plan.ts';
import { signed } from './signature.ts';

/**
 * The extra metadata key under which our plans store the `earliestCommitToRetain` to complete with. It can be
 * later than the plan's own `earliestToRetain`.
 */
export const BOUNDARY_KEY = 'laketender.boundary';

/** What a completed clean did. */
export interface CleanMetadata {
  time: string;
  durationMs: number;
  /**
   * Hudi refuses time travel and savepoints before this instant, and its next incremental clean looks only at
   * partitions written from it on. Empty for a clean by versions.
   */
  earliestCommitToRetain: string;
  lastCompletedWrite: string;
  partitions: { partition: string; policy: string; files: string[]; isDropped: boolean }[];
  extraMetadata: Record<string, string>;
}

interface StoredPartition {
  partitionPath: string;
  policy: string;
  deletePathPatterns: string[];
  successDeleteFiles: string[];
  failedDeleteFiles: string[];
  isPartitionDeleted?: boolean | null;
}

interface StoredMetadata {
  startCleanTime: string;
  timeTakenInMillis: number;
  totalFilesDeleted: number;
  earliestCommitToRetain: string | null;
  lastCompletedCommitTimestamp?: string | null;
  partitionMetadata: Record<string, StoredPartition>;
  version?: number | null;
  bootstrapPartitionMetadata?: Record<string, StoredPartition> | null;
  extraMetadata?: Record<string, string> | null;
}

const SCHEMA = modelRecord('HoodieCleanMetadata', {
  startCleanTime: 'string',
  timeTakenInMillis: 'long',
  totalFilesDeleted: 'int',
  earliestCommitToRetain: 'string',
  lastCompletedCommitTimestamp: 'string',
  partitionMetadata: mapOf(
    modelRecord('HoodieCleanPartitionMetadata', {
      partitionPath: 'string',
      policy: 'string',
      deletePathPatterns: arrayOf('string'),
      successDeleteFiles: arrayOf('string'),
      failedDeleteFiles: arrayOf('string'),
      isPartitionDeleted: 'boolean',
    }),
  ),
  version: 'int',
  bootstrapPartitionMetadata: mapOf('HoodieCleanPartitionMetadata'),
  extraMetadata: mapOf('string'),
});

/** The `earliestCommitToRetain` that a plan completes with. */
export function boundaryOfPlan({ extraMetadata, earliestToRetain }: CleanPlan): string {
  return extraMetadata[BOUNDARY_KEY] ?? earliestToRetain?.time ?? '';
}

/** Builds the metadata to record once all of a plan's files, and the folders of `dropped`, are deleted. */
export function metadataOfClean(
  time: string,
  plan: CleanPlan,
  durationMs: number,
  dropped: string[] = [],
): CleanMetadata {
  const { policy, files, lastCompletedWrite, extraMetadata } = plan;
  const isDropped = new Set(dropped);
  const partitions = [...new Set([...files.keys(), ...dropped])].map((partition) => ({
    partition,
    policy,
    files: files.get(partition) ?? [],
    isDropped: isDropped.has(partition),
  }));
  const earliestCommitToRetain = boundaryOfPlan(plan);
  return {
    time,
    durationMs,
    earliestCommitToRetain,
    lastCompletedWrite,
    partitions,
    extraMetadata: signed(extraMetadata),
  };
}

/** Reads what a clean did. Returns null if its completed file is empty, as a crashed writer can leave it. */
export async function readCleanMetadata(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<CleanMetadata | null> {
  const path = timeline.pathOf(instant, 'completed');
  const bytes = await storage.read(path);
  return bytes.length === 0 ? null : decodeCleanMetadata(bytes, storage.describe(path));
}

export function decodeCleanMetadata(bytes: Buffer, file: string): CleanMetadata {
  const stored = readContainer(bytes, file, SCHEMA, [
    'startCleanTime',
    'deletePathPatterns',
  ]) as StoredMetadata;
  return parsing(file, 'its clean metadata', () => ({
    time: stored.startCleanTime,
    durationMs: stored.timeTakenInMillis,
    earliestCommitToRetain: stored.earliestCommitToRetain ?? '',
    lastCompletedWrite: stored.lastCompletedCommitTimestamp ?? '',
    partitions: Object.entries(stored.partitionMetadata).map(([partition, each]) => ({
      partition,
      policy: each.policy,
      files: each.deletePathPatterns,
      isDropped: each.isPartitionDeleted ?? false,
    })),
    extraMetadata: stored.extraMetadata ?? {},
  }));
}

export function encodeCleanMetadata(metadata: CleanMetadata): Buffer {
  const partitions = metadata.partitions.map(({ partition, policy, files, isDropped }): StoredPartition => ({
    partitionPath: partition,
    policy,
    deletePathPatterns: files,
    successDeleteFiles: files,
    failedDeleteFiles: [],
    isPartitionDeleted: isDropped,
  }));
  const stored: StoredMetadata = {
    startCleanTime: metadata.time,
    timeTakenInMillis: Math.round(metadata.durationMs),
    totalFilesDeleted: metadata.partitions.reduce((sum, { files }) => sum + files.length, 0),
    earliestCommitToRetain: metadata.earliestCommitToRetain,
    lastCompletedCommitTimestamp: metadata.lastCompletedWrite,
    partitionMetadata: Object.fromEntries(partitions.map((each) => [each.partitionPath, each])),
    version: 2,
    bootstrapPartitionMetadata: {},
    extraMetadata: metadata.extraMetadata,
  };
  return writeContainer(SCHEMA, stored);
}
