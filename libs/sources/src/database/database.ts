import type { InputRow, TypedColumn } from '@laketender/table-format';
import type { LogQueue } from './log-queue.ts';

export interface SourceColumn extends TypedColumn {
  /** Whether rows that were there before the column can have a value in it. */
  hasDefault: boolean;
}

export interface TableDescription {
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

export type LogEvent =
  /** As Debezium would have it. */
  | { kind: 'row'; place: string; columns: TypedColumn[]; change: InputRow }
  /** No transaction is open, and a log can be read again from `position`. */
  | { kind: 'boundary'; position: string };

export interface ChangeLog {
  readonly events: LogQueue;
  acknowledge(position: string): void;
  close(): Promise<void>;
}

/** One table of PostgreSQL or MySQL. */
export interface Database {
  /** For messages. */
  readonly title: string;
  checkSettings(): Promise<void>;
  /** At least as new as every change that the log has shown. */
  describe(): Promise<TableDescription>;
  /** `clauses` follow the table's name. */
  select(table: TableDescription, clauses: string): Promise<InputRow[]>;
  estimateRows(): Promise<number>;
  name(column: string): string;
  literal(value: unknown, column: TypedColumn): string;
  /** Prepares the server, and gives a position after which the log has each change that a `select` may not see. */
  beginLog(): Promise<string>;
  openLog(position: string): Promise<ChangeLog>;
  /** The end of the log, and how many bytes of it follow `position`. */
  endOfLog(position: string): Promise<{ end: string; bytes: number }>;
  /** It grows with the position, by at least one for each byte. */
  ordinalOf(position: string): bigint;
  close(): Promise<void>;
}
