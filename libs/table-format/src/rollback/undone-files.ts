import { groupBy } from '@laketender/common/group-by';
import {
  compareLogFiles,
  parseBaseFileName,
  parseLogFileName,
  type LogFileName,
} from '../file-group/file-name.ts';
import type { PartitionListing } from '../file-group/partitions.ts';
import type { CancelledSlice, DataFile, RollbackFiles } from '../instants/rollback-files.ts';
import type { LogScanner } from './log-contents.ts';

export type DataLog = DataFile & LogFileName;

export interface RollbackFilesQuery {
  isUndone(instant: string): boolean;
  /**
   * Whether logs named after an undone instant are deleted too. Logs named after a pending compaction belong
   * to other writes.
   */
  takesLogs: boolean;
  /** Whether a log may hold undone blocks. A slice's block headers are read only if one of its logs may. */
  isSuspect(log: DataLog): boolean;
  /** Returns the instant whose marker names the log. It identifies a block that is torn before its header. */
  markedBy?(log: DataLog): string | undefined;
}

export async function rollbackFilesIn(
  listings: PartitionListing[],
  scanner: LogScanner,
  query: RollbackFilesQuery,
): Promise<RollbackFiles> {
  const rollbackFiles: RollbackFiles = { files: [], slices: [] };
  for (const { partition, files } of listings) {
    const kept: DataLog[] = [];
    for (const { name, size, modifiedMs } of files) {
      const log = parseLogFileName(name);
      const parsed = log ?? parseBaseFileName(name);
      if (!parsed) continue;
      const file = { ...parsed, partition, size, modifiedMs };
      if (query.isUndone(file.instant) && (!log || log.isCdc || query.takesLogs))
        rollbackFiles.files.push(file);
      else if (log && !log.isCdc) kept.push({ ...file, ...log });
    }
    for (const logs of groupBy(kept, ({ fileId, instant }) => `${fileId} ${instant}`).values()) {
      const slice = logs.some((log) => query.isSuspect(log)) && (await sliceOf(logs, scanner, query));
      if (slice) rollbackFiles.slices.push(slice);
    }
  }
  return rollbackFiles;
}

/** Whether anything is still to be deleted or cancelled. */
export function isOutstanding({ files, slices }: RollbackFiles): boolean {
  return files.length > 0 || slices.some(({ uncancelled }) => uncancelled.length > 0);
}

async function sliceOf(
  all: DataLog[],
  scanner: LogScanner,
  query: RollbackFilesQuery,
): Promise<CancelledSlice | null> {
  const logs: CancelledSlice['logs'] = [];
  const uncancelled = new Set<string>();
  for (const log of all.sort(compareLogFiles)) {
    const contents = await scanner.contentsOf(log);
    const nameless = (contents.hasNamelessBlock && query.markedBy?.(log)) || [];
    const written = [...contents.written].concat(nameless).filter((time) => query.isUndone(time));
    const cancelled = [...contents.cancelled].filter((time) => query.isUndone(time));
    for (const time of written) uncancelled.add(time);
    for (const time of cancelled) uncancelled.delete(time);
    const { name, size, modifiedMs } = log;
    const instants = [...written, ...cancelled];
    if (instants.length > 0) logs.push({ name, size, modifiedMs, cancels: cancelled.length > 0, instants });
  }
  const last = all.at(-1);
  if (!last || logs.length === 0) return null;
  const { partition, fileId, instant: baseInstant, version } = last;
  return { partition, fileId, baseInstant, logs, uncancelled: [...uncancelled], nextVersion: version + 1 };
}
