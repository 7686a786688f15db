import type { WritableStorage } from '@laketender/storage/storage';

export interface Exported {
  files: number;
  rows: number;
  bytes: number;
}

/** Where an export's files are staged, and the storage that they are then moved to. */
export interface Destination {
  storage: WritableStorage;
  stagingFolder: string;
}
