import { parsing } from '@laketender/common/errors';
import type { Storage } from '@laketender/storage/storage';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import {
  INSTANT_INFO,
  ROLLBACK_METADATA,
  rollbackMetadataOf,
  type InstantInfo,
  type RollbackRecord,
} from './rollback-records.ts';

export interface RestorePlan {
  savepoint: string;
  /** The instants that the restore undoes, newest first. */
  undone: InstantInfo[];
  plannedBy: 'laketender' | 'writer';
}

interface StoredPlan {
  instantsToRollback: InstantInfo[];
  savepointToRestoreTimestamp?: string | null;
  plannedByLaketender?: boolean | null;
}

const PLAN = modelRecord('HoodieRestorePlan', {
  instantsToRollback: arrayOf(INSTANT_INFO),
  version: 'int',
  savepointToRestoreTimestamp: 'string',
  plannedByLaketender: 'boolean',
});

const METADATA = modelRecord('HoodieRestoreMetadata', {
  startRestoreTime: 'string',
  timeTakenInMillis: 'long',
  instantsToRollback: arrayOf('string'),
  hoodieRestoreMetadata: mapOf(arrayOf(ROLLBACK_METADATA)),
  version: 'int',
  restoreInstantInfo: arrayOf('HoodieInstantInfo'),
});

export function encodeRestorePlan({ savepoint, undone }: RestorePlan): Buffer {
  return writeContainer(PLAN, {
    instantsToRollback: undone,
    version: 2,
    savepointToRestoreTimestamp: savepoint,
    plannedByLaketender: true,
  });
}

export function decodeRestorePlan(bytes: Buffer, file: string): RestorePlan {
  const stored = readContainer(bytes, file, PLAN, ['commitTime', 'action']) as StoredPlan;
  return parsing(file, 'its restore plan', () => {
    const savepoint = stored.savepointToRestoreTimestamp;
    if (!savepoint) throw new Error('it names no savepoint');
    const undone = stored.instantsToRollback.map(({ commitTime, action }) => ({ commitTime, action }));
    if (undone.some(({ commitTime }) => !/^\d+$/.test(commitTime))) throw new Error('an instant has no time');
    return { savepoint, undone, plannedBy: stored.plannedByLaketender ? 'laketender' : 'writer' };
  });
}

/** Reads the undone instants from any restore plan, even one that is empty or names no savepoint. */
export function decodeUndoneInstants(bytes: Buffer, file: string): InstantInfo[] {
  if (bytes.length === 0) return [];
  const stored = readContainer(bytes, file, PLAN, ['commitTime', 'action']) as Partial<StoredPlan>;
  return stored.instantsToRollback ?? [];
}

export function encodeRestoreMetadata(
  storage: Storage,
  time: string,
  tookMs: number,
  undone: RollbackRecord[],
): Buffer {
  return writeContainer(METADATA, {
    startRestoreTime: time,
    timeTakenInMillis: tookMs,
    instantsToRollback: undone.map(({ target }) => target.commitTime),
    hoodieRestoreMetadata: Object.fromEntries(
      undone.map((record) => [record.target.commitTime, [rollbackMetadataOf(storage, record)]]),
    ),
    version: 1,
    restoreInstantInfo: undone.map(({ target }) => target),
  });
}
