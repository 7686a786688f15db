import { mapConcurrent } from '@laketender/common/concurrency';
import { openLocalFile } from '@laketender/storage/local/local-file';
import type { Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { checkPages, type RowRun } from '@laketender/table-format/parquet/check-pages';
import { stageLog, type BlockGroup, type GroupedBlock, type StagedLog } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { MergeRule } from './merge-rule.ts';
import type { PreparedBase, Projection } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';

/**
 * The files that a merge has read, for the code that verifies the merge. They are valid until the DuckDB
 * session is cleared.
 */
export interface MergeInputs {
  /** The local base files: one for each slice, or none if there is no base file. */
  baseFiles: string[];
  baseProjection: Projection | undefined;
  staged: StagedLog;
  projections: Map<BlockGroup, Projection>;
}

const FILE_CONCURRENCY = 4;

/** Fetches a merge's base files and stages its logs in the DuckDB session. `logs` has each slice's blocks. */
export async function loadMergeInputs(
  db: DuckDbSession,
  { table: { storage } }: TableShape,
  bases: PreparedBase[],
  logs: GroupedBlock[][],
  rule: MergeRule,
): Promise<{ baseFiles: string[]; staged: StagedLog }> {
  // The base files are fetched while the logs are decoded. If one fails, the other must end before this
  // throws.
  const inputs = [fetchBases(db, storage, bases), stageLog(db, storage, logs, rule.ordering.length)] as const;
  await Promise.allSettled(inputs);
  const [baseFiles, staged] = await Promise.all(inputs);
  return { baseFiles, staged };
}

export async function fetchBases(
  db: DuckDbSession,
  storage: Storage,
  bases: PreparedBase[],
  run?: RowRun,
): Promise<string[]> {
  const files: string[] = [];
  await mapConcurrent(FILE_CONCURRENCY, bases, async ({ path, copy }, position) => {
    files[position] = await (copy ?? fetchChecked(db, storage, path, run));
  });
  return files;
}

/** Fetches a base file, and checks its pages in the same local copy that DuckDB reads. */
async function fetchChecked(
  db: DuckDbSession,
  storage: Storage,
  path: string,
  run?: RowRun,
): Promise<string> {
  const name = storage.describe(path);
  const local = await db.fetch(storage, path);
  const file = await openLocalFile(local, name).catch((error: unknown) =>
    Promise.reject(new StorageError('read', name, error)),
  );
  await checkPages(file, undefined, run).finally(() => file.close());
  return local;
}
