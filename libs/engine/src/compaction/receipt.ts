import { logBytesOf, type FileSlice } from '@laketender/table-format';

export interface Footprint {
  files: number;
  bytes: number;
}

/** The proof of one compaction: what went in, what came out, and what it cost. */
export interface Receipt {
  service: 'compaction';
  engine: 'native';
  instant: string;
  plannedBy: 'laketender' | 'writer';
  /** Whether a dead attempt at the same plan was rolled back first. */
  rolledBackAttempt: boolean;
  /** Each output was read back, and had the row count and checksum of its merged input. */
  verified: true;
  rows: number;
  checksum: string;
  before: Footprint;
  after: Footprint;
  wallMs: number;
  cpuMs: number;
  fileGroups: FileGroupReceipt[];
}

export interface FileGroupReceipt {
  partition: string;
  fileId: string;
  /** The new one. */
  baseFile: string;
  rows: number;
  checksum: string;
  inserts: number;
  updates: number;
  deletes: number;
  before: Footprint;
  after: Footprint;
}

export function footprintOf(slice: FileSlice): Footprint {
  return {
    files: slice.logFiles.length + (slice.baseFile ? 1 : 0),
    bytes: logBytesOf(slice) + (slice.baseFile?.size ?? 0),
  };
}

export function totalOf(footprints: Footprint[]): Footprint {
  return footprints.reduce(
    (sum, each) => ({ files: sum.files + each.files, bytes: sum.bytes + each.bytes }),
    { files: 0, bytes: 0 },
  );
}
