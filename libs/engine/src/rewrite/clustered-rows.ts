import type { CodecName } from '@laketender/table-format/parquet/thrift';
import type { FileTarget } from '../base-file/finish-file.ts';
import type { WrittenFile } from '../base-file/write-base-file.ts';

export type ClusteringTarget = Pick<FileTarget, 'name' | 'path' | 'marksCalendar'>;

/** The rows of a clustering group, once their logs are merged. */
export interface ClusteredRows {
  count: number;
  /** The number of base rows whose key is in a log. */
  touchedRows: number;
  /** A query for the table's columns by position, and the number of each row's `slice`. */
  query: string;
  /** Splits the rows, in sort order, evenly over the targets. For a Z-order, `takeSample` must have run first. */
  write(targets: ClusteringTarget[], codec: CodecName): AsyncIterable<WrittenFile>;
}
