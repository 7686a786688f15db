import type { InputRow, TypedColumn } from '@laketender/table-format';

export interface SourceColumn extends TypedColumn {
  /** Stays the same for as long as the column's stored values can change only through the log. */
  identity: string;
  /** Whether rows that were there before the column can have a value in it. */
  hasDefault: boolean;
  /** Stays with the column through a new name. MySQL has none. */
  number?: number;
  /** It is kept as text for want of a type, so its values do not sort as they do at the source. */
  isSpeltOut: boolean;
}

/** Each part changes when rows can have changed without a trace in the log. */
export type TableIdentity = Partial<
  Record<'server' | 'table' | 'partitions' | 'storage' | 'publication' | 'columns', string>
>;

export interface TableDescription {
  identity: TableIdentity;
  columns: SourceColumn[];
  /** Its primary key. */
  key: string[];
}

/** Rows in the order of their keys. */
export interface KeyRange {
  /** Neither bound has to be given. `after` is left out, and `last` included. */
  after: unknown[] | null;
  last: unknown[] | null;
}

export interface RowEvent {
  kind: 'row';
  place: string;
  /** The same array stands for the same columns. */
  columns: TypedColumn[];
  /** It may hold only the key. */
  before?: InputRow | undefined;
  /** A delete has none. */
  after?: InputRow | undefined;
  /** The log has left a large value out of `after`. */
  isPartial?: boolean;
  /** PostgreSQL's id of the transaction. */
  transaction?: number;
}

/** Each `reason` is a sentence for users. */
export type LogEvent =
  | RowEvent
  /** No transaction is open, and a log can be read again from `position`. */
  | { kind: 'boundary'; position: string }
  /** Columns were added without values, or dropped. */
  | { kind: 'altered'; dropped: string[] }
  /** Any row can have changed, and the log cannot be trusted from here on. `freed` columns were dropped or renamed. */
  | { kind: 'reset'; reason: string; freed?: string[] }
  /** Some rows can have changed without a trace in the log, which is otherwise sound. */
  | { kind: 'drift'; reason: string };

export interface ChangeLog {
  /** The next few megabytes of events. If there are none, it waits for them for up to `waitMs`. */
  take(waitMs: number): Promise<LogEvent[]>;
  acknowledge(position: string): void;
  close(): Promise<void>;
}

/** One table of PostgreSQL or MySQL. */
export interface Database {
  /** For messages. */
  readonly title: string;
  /** How often to ask `describe`, for changes that the log does not announce. */
  readonly describeEveryMs: number;
  checkSettings(): Promise<void>;
  /** Refuses a table that cannot be followed. */
  describe(): Promise<TableDescription>;
  /** `clauses` follow the table's name. */
  select(table: TableDescription, clauses: string): Promise<InputRow[]>;
  estimateRows(): Promise<number>;
  name(column: string): string;
  literal(value: unknown, column: TypedColumn): string;
  /** Prepares the server. The log has every change of the described table that follows `position`. */
  beginLog(): Promise<{ table: TableDescription; position: string }>;
  /** A transaction is in the log before queries see it. This waits until they see all that the log has by now. */
  awaitVisible(): Promise<void>;
  /** The same for these events alone. */
  awaitVisibleEvents(events: RowEvent[]): Promise<void>;
  /** Why the log can no longer be read from this position, or null if it can. */
  gapAt(position: string): Promise<string | null>;
  openLog(position: string): Promise<ChangeLog>;
  /** The end of the log, and how many bytes of it follow `position`. */
  endOfLog(position: string): Promise<{ end: string; bytes: number }>;
  /** It grows with the position, by at least one for each byte. */
  ordinalOf(position: string): bigint;
  /** Whether a transaction can give two rows the same key for a while. It is as of the last `describe`. */
  readonly hasDeferrableKey: boolean;
  close(): Promise<void>;
}
