import type { DataType } from '../avro/table-schema.ts';
import { RefusedError } from '../errors.ts';

/**
 * A row on its way into a table, as JSON would hold it. Numbers that a double cannot hold are bigints or lossless
 * numbers, bytes are buffers or base64, and dates and times are ISO 8601. Any value can also be given as text.
 */
export type InputRow = Record<string, unknown>;

export type RowChange = {
  row: InputRow;
  /** For a writer that makes its own. */
  key?: string;
  /**
   * Set for a change event, which can arrive after a newer one of its key. It is ordered by its position in the
   * source's log. Without a position, a delete is ordered by its row's ordering value.
   */
  event?: { position: LogPosition | undefined } | undefined;
} & (
  | {
      op: 'upsert';
      /** With it, an upsert that changes a row's key also deletes the old one. */
      before?: InputRow | undefined;
      /** Columns that keep the values of the row's previous version. */
      unchanged?: string[] | undefined;
    }
  | { op: 'delete'; /** The row names no partition. */ isInEveryPartition?: boolean }
);

/** Where a database's log has a change. Offsets sort as text. `time` is in milliseconds, or 0 if it is unknown. */
export interface LogPosition {
  offset: string;
  time: number;
}

export interface TypedColumn {
  name: string;
  type: DataType;
}

/** One record does not parse, or does not fit its table. The others are not affected. */
export class RecordError extends RefusedError {}

/** A value for a message: in quotes, and not too long. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
