import { fileNameOf } from '@laketender/storage/storage';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { readCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import { readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { rollbackPlanOf } from '@laketender/table-format/instants/instant-summary';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { readSavepoint } from '@laketender/table-format/instants/savepoint-metadata';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import { isWrite, type Instant } from '@laketender/table-format/timeline/instant';

/** A file that an instant names. */
export interface NamedFile {
  partition: string;
  fileId: string | null;
  /** Null for a file group that is replaced as a whole. */
  name: string | null;
  /** What the instant did with the file, or will do if it is still pending. */
  role: 'written' | 'replaced' | 'input' | 'deleted' | 'kept';
  /** Null unless the role is `written`. */
  stats: { bytes: number; rows: number; inserts: number; updates: number; deletes: number } | null;
}

/**
 * Returns the files that an instant names. A writer's pending write, a restore and an index build name none.
 */
export async function filesNamedBy(table: HudiTable, instant: Instant): Promise<NamedFile[]> {
  const isCompleted = instant.state === 'completed';
  if (isWrite(instant)) {
    return isCompleted
      ? filesOfCommit(await table.timeline.commitMetadata(instant))
      : inputsOf(table, instant);
  }
  if (instant.action === 'clean') {
    if (!isCompleted) return named('deleted', [...(await readCleanPlan(table, instant)).files]);
    const { partitions = [] } = (await readCleanMetadata(table, instant)) ?? {};
    return named(
      'deleted',
      partitions.map(({ partition, files }) => [partition, files]),
    );
  }
  if (instant.action === 'rollback') {
    const { files = [] } = (await rollbackPlanOf(table, instant)) ?? {};
    return named(
      'deleted',
      files.map(({ partition, name }) => [partition, [name]]),
    );
  }
  const isSavepoint = instant.action === 'savepoint' && isCompleted;
  return isSavepoint ? named('kept', [...(await readSavepoint(table, instant)).files]) : [];
}

function filesOfCommit({
  partitionToWriteStats,
  partitionToReplaceFileIds = {},
}: CommitMetadata): NamedFile[] {
  const written = Object.entries(partitionToWriteStats).flatMap(([partition, stats]) =>
    stats.map((stat): NamedFile => ({
      partition,
      fileId: stat.fileId ?? null,
      name: stat.path ? fileNameOf(stat.path) : null,
      role: 'written',
      stats: {
        bytes: stat.totalWriteBytes ?? 0,
        rows: stat.numWrites ?? 0,
        inserts: stat.numInserts ?? 0,
        updates: stat.numUpdateWrites ?? 0,
        deletes: stat.numDeletes ?? 0,
      },
    })),
  );
  const replaced = Object.entries(partitionToReplaceFileIds).flatMap(([partition, fileIds]) =>
    fileIds.map((fileId): NamedFile => ({ partition, fileId, name: null, role: 'replaced', stats: null })),
  );
  return [...written, ...replaced];
}

async function inputsOf(table: HudiTable, instant: Instant): Promise<NamedFile[]> {
  const slices = instant.action.endsWith('compaction')
    ? (await table.timeline.compactionPlan(instant)).operations
    : ((await readReplaceRequest(table, instant))?.clustering?.groups.flatMap((group) => group.slices) ?? []);
  return named(
    'input',
    slices.map(({ partition, baseFile, logFiles }) => [
      partition,
      baseFile ? [baseFile, ...logFiles] : logFiles,
    ]),
  );
}

function named(role: NamedFile['role'], byPartition: [string, string[]][]): NamedFile[] {
  return byPartition.flatMap(([partition, paths]) =>
    paths.map(fileNameOf).map((name) => {
      const fileId = (parseBaseFileName(name) ?? parseLogFileName(name))?.fileId ?? null;
      return { partition, fileId, name, role, stats: null };
    }),
  );
}
