import { parsing } from '@laketender/common/errors';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';

export interface Savepoint {
  /** The instant time of the write that the savepoint keeps restorable. */
  time: string;
  createdBy: string;
  createdMs: number;
  comment: string;
  /** File names, by partition. */
  files: Map<string, string[]>;
}

interface StoredSavepoint {
  savepointedBy: string;
  savepointedAt: number;
  comments: string;
  partitionMetadata: Record<string, { partitionPath: string; savepointDataFile: string[] }>;
  version: number | null;
}

const SCHEMA = modelRecord('HoodieSavepointMetadata', {
  savepointedBy: 'string',
  savepointedAt: 'long',
  comments: 'string',
  partitionMetadata: mapOf(
    modelRecord('HoodieSavepointPartitionMetadata', {
      partitionPath: 'string',
      savepointDataFile: arrayOf('string'),
    }),
  ),
  version: 'int',
});

/** Returns the completed savepoints, oldest first. Pending savepoints do not count. */
export function savepointInstantsOf({ timeline }: HudiTable): Instant[] {
  return timeline.instants.filter(({ action, state }) => action === 'savepoint' && state === 'completed');
}

export async function readSavepoints(table: HudiTable): Promise<Savepoint[]> {
  const savepoints: Savepoint[] = [];
  for (const instant of savepointInstantsOf(table)) savepoints.push(await readSavepoint(table, instant));
  return savepoints;
}

export async function readSavepoint({ storage, timeline }: HudiTable, instant: Instant): Promise<Savepoint> {
  const path = timeline.pathOf(instant, 'completed');
  const file = storage.describe(path);
  const stored = readContainer(await storage.read(path), file, SCHEMA, [
    'savepointDataFile',
  ]) as StoredSavepoint;
  return parsing(file, 'its savepoint', () => ({
    time: instant.time,
    createdBy: stored.savepointedBy,
    createdMs: stored.savepointedAt,
    comment: stored.comments,
    files: new Map(
      Object.entries(stored.partitionMetadata).map(([partition, each]) => [
        partition,
        each.savepointDataFile,
      ]),
    ),
  }));
}

export function encodeSavepoint({ createdBy, createdMs, comment, files }: Savepoint): Buffer {
  const stored: StoredSavepoint = {
    savepointedBy: createdBy,
    savepointedAt: createdMs,
    comments: comment,
    partitionMetadata: Object.fromEntries(
      [...files].map(([partitionPath, savepointDataFile]) => [
        partitionPath,
        { partitionPath, savepointDataFile },
      ]),
    ),
    version: 1,
  };
  return writeContainer(SCHEMA, stored);
}
