import type { ColumnRename, Comparison, Lag } from '@laketender/contracts';
import type { RowChange, TypedColumn } from '@laketender/table-format';

/** What one record of a source does to the table. */
export interface Decoded {
  changes: RowChange[];
  /** If the source knows their types. The same array stands for the same columns. */
  columns?: TypedColumn[] | undefined;
}

export interface Decoder {
  /** `key` is that of a Kafka message. */
  (payload: Buffer, key?: Buffer): Decoded;
  /** Fetches what it needs to decode these. */
  prepare?: ((payloads: Buffer[]) => Promise<void>) | undefined;
}

export interface Entry {
  /** Where the source has it. It is the same each time that the record is read. */
  place: string;
  /** Throws a `RecordError` if the record does not parse, and a `SourceError` if the stream cannot go on past it. */
  decode(): Decoded;
  /** What the source's decoder would make the same changes of. */
  payload(): Buffer;
}

export interface ComparisonState {
  running: Comparison | undefined;
  /** The last that is finished and committed. */
  last: Comparison | undefined;
  /** The id of the last request that one has fulfilled. */
  fulfilled: string | undefined;
}

/** A source, read from a position. It reads ahead only a little, so a slow table holds it back. */
export interface Stream {
  /** Waits a moment for records, and gives none if there are none. */
  poll(): Promise<Entry[]>;
  /** Where to resume after all that `poll` has given, as JSON. Undefined in the middle of a transaction. */
  readonly position: unknown;
  /** Whether the position should be committed, though no record has come. */
  readonly hasMoved: boolean;
  /** Whether it should be committed without waiting. */
  readonly needsCommit?: boolean;
  readonly isCopying: boolean;
  /** Of a source that can be compared with its table. */
  readonly comparisons?: ComparisonState;
  /** Columns that the table should have before its first record. */
  readonly columns?: TypedColumn[] | undefined;
  /** Since the position was last acknowledged, as far as the source shows them. */
  readonly renames?: ColumnRename[];
  /** For its dead letters, if that depends on what it has read. */
  readonly decoder?: Decoder;
  /** The table has the present position, so the source may let go of all before it. */
  acknowledge(): void;
  /** What is not read yet. */
  lag(): Promise<Omit<Lag, 'seconds'>>;
  close(): Promise<void>;
}
