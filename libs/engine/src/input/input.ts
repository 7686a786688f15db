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
  /** Those of them whose types the user has just given. */
  declared: TypedColumn[];
}

/** A user's file of rows. */
export interface Input {
  /** Undefined if each row names its own. `widenedAt` is the place of a value that the table's type cannot hold. */
  columns: (TypedColumn & { widenedAt?: string | undefined })[] | undefined;
  /** `place` is for messages, such as "line 7". `read` can throw a `RecordError`. */
  rows: AsyncIterable<{ place: string; read: () => InputRow }>;
}
