import type { WritableStorage } from '../storage/storage.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant, InstantState } from '../timeline/instant.ts';

/** Where a timeline's old instants go. It has one form on table version 6, and another on 8 and 9. */
export interface Archive {
  /** Those of these active instants that it already holds. */
  holding(instants: readonly Instant[]): Promise<Set<Instant>>;
  /** Adds the instants in one step, and gives the path of the file that holds them. The caller holds the lock. */
  add(instants: InstantContent[], storage: WritableStorage): Promise<string>;
  /** The next step towards fewer files, if there is one. */
  nextTidying(): Promise<Tidying | null>;
  /** In no strict order. */
  scan(request: ArchiveScan): AsyncIterable<ArchivedInstant>;
}

export type Tidying = (storage: WritableStorage) => Promise<void>;

export interface ArchiveScan {
  /** What lies in a span of times that this declines can be left out. */
  isWanted: (first: string, last: string) => boolean;
  withCommits?: boolean;
  /** Which end to start from. */
  newestFirst?: boolean;
}

/** A completed instant with its files, in the order in which they were written. */
export interface InstantContent {
  instant: Instant;
  files: InstantFile[];
}

export interface InstantFile {
  path: string;
  /** As in the file's name. */
  action: string;
  state: InstantState;
  bytes: Buffer;
  /** Its modification time, as an instant time. */
  writtenAt: string;
}

export interface ArchivedInstant {
  time: string;
  /** The one that it completed as. */
  action: string;
  /** Only on table versions 8 and 9. */
  completionTime?: string;
  /** What a write did, if that was asked for. */
  commit?: CommitMetadata;
}

/** The completion time counts, since a metadata table uses its made-up times again. */
export function identityOf({ time, action, completionTime = '' }: ArchivedInstant): string {
  return `${time}_${completionTime}.${action}`;
}
