import type { Primitive } from '../avro/table-schema.ts';

/** What the metadata table needs to know of a file that a service or a write has made. */
export interface NewBaseFile {
  partition: string;
  fileId: string;
  fileName: string;
  size: number;
  /** The bloom filter as in the file's footer, where `serialized` is base64. Null if the file has none. */
  bloomFilter: { type: string; serialized: string } | null;
  /** One range for each primitive leaf outside arrays and maps, the meta columns included. */
  columns: ColumnRange[];
}

export interface ColumnRange {
  /** The column's dotted path. */
  name: string;
  type: Primitive;
  /** The number of values, nulls included. */
  valueCount: number;
  nullCount: number;
  compressedSize: number;
  uncompressedSize: number;
  /**
   * Null only if every value is null. Strings are ordered by their UTF-8 bytes, and NaN is the greatest
   * number.
   */
  min: Bound | null;
  max: Bound | null;
}

/** A number for int, date, float and double; a bigint for long, timestamps and a decimal's unscaled value. */
export type Bound = boolean | number | bigint | string | Buffer;
