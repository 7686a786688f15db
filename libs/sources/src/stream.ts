import type { ColumnRename } from '@laketender/contracts/ingestion-work';
import type { Comparison, Lag } from '@laketender/contracts/ingestions';
import type { RowChange, TypedColumn } from '@laketender/table-format/record/change';

/** What one record of a source does to the table. */
export interface Decoded {
  changes: RowChange[];
  /**
   * The record's columns, if the source knows their types. Records that share the array have the same
   * columns.
   */
  columns?: TypedColumn[] | undefined;
}

export interface Decoder {
  /** `key` is the key of a Kafka message. */
  (payload: Buffer, key?: Buffer): Decoded;
  /** Fetches the schemas that are needed to decode these payloads. */
  prepare?: ((payloads: Buffer[]) => Promise<void>) | undefined;
}

export interface Entry {
  /** The record's location in the source. It is the same each time that the record is read. */
  place: string;
  /**
   * Throws a `RecordError` if the record does not parse, and a `SourceError` if the stream cannot go on past
   * it.
   */
  decode(): Decoded;
  /** Returns bytes from which the source's decoder would produce the same changes. */
  payload(): Buffer;
}

export interface ComparisonState {
  running: Comparison | undefined;
  /** The last comparison that is finished and committed. */
  last: Comparison | undefined;
  /** The id of the last request that a comparison has fulfilled. */
  fulfilled: string | undefined;
}

/**
 * A source, read from a position. The stream reads ahead only a little, so a slow table applies backpressure.
 */
export interface Stream {
  /** Waits briefly for records, and returns an empty list if none arrive. */
  poll(): Promise<Entry[]>;
  /**
   * Where to resume after all that `poll` has returned, as JSON. Undefined in the middle of a transaction.
   */
  readonly position: unknown;
  /** Whether the position should be committed, though no record has come. */
  readonly hasMoved: boolean;
  /** Whether the position should be committed without waiting. */
  readonly needsCommit?: boolean;
  readonly isCopying: boolean;
  /** The state of the comparisons, for a source that can be compared with its table. */
  readonly comparisons?: ComparisonState;
  /** Columns that the table should have before its first record. */
  readonly columns?: TypedColumn[] | undefined;
  /** The columns renamed since the position was last acknowledged, as far as the source shows them. */
  readonly renames?: ColumnRename[];
  /** The decoder for the stream's dead letters, if decoding depends on what the stream has read. */
  readonly decoder?: Decoder;
  /**
   * Says that the table has committed the current position, so the source may discard everything before it.
   */
  acknowledge(): void;
  /** Returns how much of the source has not been read yet. */
  lag(): Promise<Omit<Lag, 'seconds'>>;
  close(): Promise<void>;
}
