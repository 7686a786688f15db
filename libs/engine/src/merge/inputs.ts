import { mapConcurrent } from '@laketender/common/concurrency';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { withFile, type Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { checkPages, type ChunkFilter } from '@laketender/table-format/parquet/check-pages';
import { copyChunks } from '@laketender/table-format/parquet/copy-chunks';
import type { FileLayout } from '@laketender/table-format/parquet/thrift';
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
): Promise<string[]> {
  const files: string[] = [];
  await mapConcurrent(FILE_CONCURRENCY, bases, async ({ path, copy, isRead }, position) => {
    files[position] = (await copy) ?? (await fetchChecked(db, storage, path, isRead)).file;
  });
  return files;
}

/**
 * Fetches a base file, and checks its pages in the same local copy that DuckDB reads. With `isRead`, the caller
 * must read no other chunks: they are not checked, and the copy of a remote file lacks them.
 */
export async function fetchChecked(
  db: DuckDbSession,
  storage: Storage,
  path: string,
  isRead?: ChunkFilter,
): Promise<{ file: string; layout: FileLayout }> {
  const name = storage.describe(path);
  const isPartial = isRead !== undefined && storage.isRemote;
  const local = isPartial ? db.newCopyOf(name) : await db.fetch(storage, path);
  if (isPartial) await withFile(storage, path, (remote) => copyChunks(remote, local, isRead, db.signal));
  const file = await openLocalFile(local, name).catch((error: unknown) =>
    Promise.reject(new StorageError('read', name, error)),
  );
  return { file: local, layout: await checkPages(file, isRead).finally(() => file.close()) };
}
