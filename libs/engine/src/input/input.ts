import type { InputRow, TypedColumn } from '@laketender/table-format';
import type { Workbench } from '../duckdb/workbench.ts';

/** What a user says of a file, where it does not show. */
export interface Spellings {
  encoding?: string | undefined;
  dateOrder?: 'dmy' | 'mdy' | undefined;
  decimalMark?: '.' | ',' | undefined;
}

export interface InputOptions extends Spellings {
  bench: Workbench;
  /** The key's columns, by which a header is known. */
  key: string[];
  /** The columns whose types are settled. */
  known: TypedColumn[];
}

/** A user's file of rows. */
export interface Input {
  /** Undefined if each row names its own. */
  columns: TypedColumn[] | undefined;
  /** `place` is for messages, such as "line 7". `read` can throw a `RecordError`. */
  rows: AsyncIterable<{ place: string; read: () => InputRow }>;
}
