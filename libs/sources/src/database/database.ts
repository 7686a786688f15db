import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';

export interface SourceColumn extends TypedColumn {
  /** Stays the same for as long as the column's stored values can change only through the log. */
  identity: string;
  /** Whether rows that existed before the column was added can have a value in it. */
  hasDefault: boolean;
  /** The column's number, which survives a rename. MySQL has no such number. */
  number?: number;
  /**
   * Whether the column is stored as text for lack of a matching type, and so sorts differently from the
   * source.
   */
  isSpeltOut: boolean;
}

/** Identifies a source table. A part changes when rows may have changed without a trace in the log. */
export type TableIdentity = Partial<
  Record<'server' | 'table' | 'partitions' | 'storage' | 'publication' | 'columns', string>
>;

export interface TableDescription {
  identity: TableIdentity;
  columns: SourceColumn[];
  /** The columns of the table's primary key. */
  key: string[];
}

/** A range of rows, in primary key order. */
export interface KeyRange {
  /** Either bound can be null. `after` is exclusive, and `last` is inclusive. */
  after: unknown[] | null;
  last: unknown[] | null;
}

export interface RowEvent {
  kind: 'row';
  place: string;
  /** Events that share this array have the same columns, so it can serve as a cache key. */
  columns: TypedColumn[];
  /** The row before the change. It may hold only the key. */
  before?: InputRow | undefined;
  /** The row after the change. Undefined for a delete. */
  after?: InputRow | undefined;
  /** Whether the log has left a large value out of `after`. */
  isPartial?: boolean;
  /** PostgreSQL's id of the transaction. */
  transaction?: number;
}

/** Each `reason` is a sentence for users. */
export type LogEvent =
  | RowEvent
  /** No transaction is open, so the log can be resumed from `position`. */
  | { kind: 'boundary'; position: string }
  /** Columns were added without values, or dropped. */
  | { kind: 'altered'; dropped: string[] }
  /**
   * Any row may have changed, and the log cannot be trusted from here on. `freed` lists the columns that were
   * dropped or renamed.
   */
  | { kind: 'reset'; reason: string; freed?: string[] }
  /** Some rows may have changed without a trace in the log, which can otherwise still be trusted. */
  | { kind: 'drift'; reason: string };

export interface ChangeLog {
  /** Returns the next few megabytes of events. If there are none, waits for up to `waitMs`. */
  take(waitMs: number): Promise<LogEvent[]>;
  acknowledge(position: string): void;
  close(): Promise<void>;
}

/** One table of PostgreSQL or MySQL. */
export interface Database {
  /** Names the database in error messages. */
  readonly title: string;
  /** How often to call `describe`, to notice changes that the log does not announce. */
  readonly describeEveryMs: number;
  checkSettings(): Promise<void>;
  /** Reads the table's description from the catalog. Throws if the table's changes cannot be ingested. */
  describe(): Promise<TableDescription>;
  /** Runs a SELECT on the table. `clauses` is the SQL that follows the table's name. */
  select(table: TableDescription, clauses: string): Promise<InputRow[]>;
  estimateRows(): Promise<number>;
  name(column: string): string;
  literal(value: unknown, column: TypedColumn): string;
  /** Prepares the server. The log has every change of the described table that follows `position`. */
  beginLog(): Promise<{ table: TableDescription; position: string }>;
  /** Waits until queries see all that is in the log now. A transaction is logged before queries see it. */
  awaitVisible(): Promise<void>;
  /** Like `awaitVisible`, but waits only for the transactions of these events. */
  awaitVisibleEvents(events: RowEvent[]): Promise<void>;
  /** Why the log can no longer be read from this position, or null if it can. */
  gapAt(position: string): Promise<string | null>;
  openLog(position: string): Promise<ChangeLog>;
  /** The end of the log, and how many bytes of it follow `position`. */
  endOfLog(position: string): Promise<{ end: string; bytes: number }>;
  /** Converts a log position to a number that grows by at least one for each byte of log. */
  ordinalOf(position: string): bigint;
  /** Whether two rows can share a key for a while within a transaction, as of the last `describe`. */
  readonly hasDeferrableKey: boolean;
  close(): Promise<void>;
}
