import { compareLogFiles, type BaseFileName, type LogFileName } from './file-name.ts';

export type BaseFile = BaseFileName & { size: number };
export type LogFile = LogFileName & { size: number };

/** One version of a file group: a base file, and the log files that change it. */
export interface FileSlice {
  partition: string;
  fileId: string;
  baseInstant: string;
  baseFile: BaseFile | null;
  /** The log files, in the order in which they are read. */
  logFiles: LogFile[];
}

export interface FileGroup {
  partition: string;
  fileId: string;
  /** Committed slices, oldest first. A pending compaction opens a slice that has no base file yet. */
  slices: FileSlice[];
  pendingCompaction: string | null;
}

/** What a snapshot reads: the newest slice, joined to the one before it while a compaction is pending. */
export function latestSliceOf({ slices, pendingCompaction }: FileGroup): FileSlice | null {
  const newest = slices.at(-1);
  const previous = slices.at(-2);
  const slice =
    newest?.baseInstant === pendingCompaction && previous
      ? { ...previous, logFiles: [...previous.logFiles, ...newest.logFiles].sort(compareLogFiles) }
      : newest;
  return slice && (slice.baseFile || slice.logFiles.length > 0) ? slice : null;
}

export function fileGroupKey(partition: string, fileId: string): string {
  return `${partition}/${fileId}`;
}

export function logBytesOf(slice: FileSlice): number {
  return slice.logFiles.reduce((sum, file) => sum + file.size, 0);
}
