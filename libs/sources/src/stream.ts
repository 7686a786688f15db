import type { Lag } from '@laketender/contracts';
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

/** A source, read from a position. It reads ahead only a little, so a slow table holds it back. */
export interface Stream {
  /** Waits a moment for records, and gives none if there are none. */
  poll(): Promise<Entry[]>;
  /** Where to resume after all that `poll` has given, as JSON. Undefined in the middle of a transaction. */
  readonly position: unknown;
  /** Whether the position should be committed, though no record has come. */
  readonly hasMoved: boolean;
  readonly isCopying: boolean;
  /** Columns that the table should have before its first record. */
  readonly columns?: TypedColumn[] | undefined;
  /** For its dead letters, if that depends on what it has read. */
  readonly decoder?: Decoder;
  /** The table has the present position, so the source may let go of all before it. */
  acknowledge(): void;
  /** What is not read yet. */
  lag(): Promise<Omit<Lag, 'seconds'>>;
  close(): Promise<void>;
}
