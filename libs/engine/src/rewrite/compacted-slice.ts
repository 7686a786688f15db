import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { CodecName } from '@laketender/table-format/parquet/thrift';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { FileTotals } from '../run/file-totals.ts';

/** The new base file of one file slice, verified and published. `File` is `SerialFile` in a unit's result. */
export interface CompactedSlice<File = NewBaseFile> {
  folded: FileSlice;
  file: File;
  /** The change data file, if the table needs one. */
  changeFile?: File | undefined;
  stat: WriteStat;
  codec: CodecName;
  receipt: FileGroupReceipt;
}

export interface FileGroupReceipt {
  partition: string;
  fileId: string;
  /** The name of the new base file. */
  baseFile: string;
  rows: number;
  checksum: string;
  inserts: number;
  updates: number;
  deletes: number;
  /**
   * How many deleted keys were written again during the compaction. Their old rows stay in the new file, and
   * count in `rows`.
   */
  returningKeys?: number;
  before: FileTotals;
  after: FileTotals;
}
