import type { WritableStorage } from '@laketender/storage/storage';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant, InstantState } from '../timeline/instant.ts';

/** A table's archived timeline. It has one format on table version 6, and another on 8 and 9. */
export interface Archive {
  /** Returns those of the given active instants that the archive already holds. */
  holding(instants: readonly Instant[]): Promise<Set<Instant>>;
  /**
   * Adds the instants in one step, and returns the path of the file that holds them. The caller holds the
   * lock.
   */
  add(instants: InstantContent[], storage: WritableStorage): Promise<string>;
  /** Returns the next maintenance step, such as merging small archive files, or null if none is due. */
  nextMaintenance(): Promise<ArchiveMaintenance | null>;
  /** Yields the archived instants, in no strict order. */
  scan(request: ArchiveScan): AsyncIterable<ArchivedInstant>;
}

export type ArchiveMaintenance = (storage: WritableStorage) => Promise<void>;

export interface ArchiveScan {
  /** Whether the caller wants any instant from `first` to `last`. If not, the scan may skip that span. */
  isWanted: (first: string, last: string) => boolean;
  withCommits?: boolean;
  /** Whether to start from the newest end of the archive. */
  newestFirst?: boolean;
}

/** A completed instant with its files, in the order in which they were written. */
export interface InstantContent {
  instant: Instant;
  files: InstantFile[];
}

export interface InstantFile {
  path: string;
  /** The action as it appears in the file's name. */
  action: string;
  state: InstantState;
  bytes: Buffer;
  /** The file's modification time, as an instant time. */
  writtenAt: string;
}

export interface ArchivedInstant {
  time: string;
  /** The action that the instant completed as. */
  action: string;
  /** Set only if the timeline has completion times. */
  completionTime?: string;
  /** The commit metadata of a write. Set only if the scan asked for `withCommits`. */
  commit?: CommitMetadata;
}

/**
 * A key that identifies an instant. It includes the completion time, since a metadata table reuses its
 * synthetic instant times.
 */
export function identityOf({ time, action, completionTime = '' }: ArchivedInstant): string {
  return `${time}_${completionTime}.${action}`;
}
