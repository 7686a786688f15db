import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';
import type { DuckDbSession } from '../duckdb/session.ts';

/** What the user states about a file's format, where the file itself does not show it. */
export interface LocaleOptions {
  encoding?: string | undefined;
  dateOrder?: 'dmy' | 'mdy' | undefined;
  decimalMark?: '.' | ',' | undefined;
}

export interface InputOptions extends LocaleOptions {
  db: DuckDbSession;
  /** The key's columns, by which the header line is recognised. */
  key: string[];
  /** The columns whose types are already known. */
  known: TypedColumn[];
  /** The `known` columns whose types the user has just given. */
  declared: TypedColumn[];
}

/** A user's file of rows. */
export interface Input {
  /**
   * Undefined if each row names its own columns. `widenedAt` is the location of a value that the table's type
   * cannot hold.
   */
  columns: (TypedColumn & { widenedAt?: string | undefined })[] | undefined;
  /** `place` locates the row in messages, such as "line 7". `read` can throw a `RecordError`. */
  rows: AsyncIterable<{ place: string; read: () => InputRow }>;
}
