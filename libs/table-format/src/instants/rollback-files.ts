export interface DataFile {
  partition: string;
  name: string;
  fileId: string;
  /** The instant time in the file's name. */
  instant: string;
  size: number;
  modifiedMs: number;
}

/**
 * A file slice of table version 6. Its logs are kept, and rollback blocks cancel the blocks of undone writes.
 */
export interface CancelledSlice {
  partition: string;
  fileId: string;
  baseInstant: string;
  /** The logs that hold blocks of undone writes, and the logs that cancel such blocks. */
  logs: { name: string; size: number; modifiedMs: number; cancels: boolean; instants: string[] }[];
  /** The instants that no rollback block cancels yet. */
  uncancelled: string[];
  nextVersion: number;
}

/** The data files and log blocks that undone writes have left in a table's partitions. */
export interface RollbackFiles {
  /** The files that are named after an undone instant, and are to be deleted. */
  files: DataFile[];
  slices: CancelledSlice[];
}
