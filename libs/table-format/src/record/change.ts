import { RefusedError } from '@laketender/common/errors';
import type { DataType } from '../avro/table-schema.ts';

/**
 * A row on its way into a table, as JSON would hold it. Numbers that a double cannot hold are bigints or
 * lossless numbers, bytes are buffers or base64, and dates and times are ISO 8601. Any value can also be
 * given as text.
 */
export type InputRow = Record<string, unknown>;

export type RowChange = {
  row: InputRow;
  /** The record key, for a writer that generates its own keys. */
  key?: string;
  /**
   * Set for a change event, which can arrive after a newer event for the same key. Events are ordered by
   * their position in the source's log. A delete without a position is ordered by its row's ordering value.
   */
  event?: { position: LogPosition | undefined } | undefined;
} & (
  | {
      op: 'upsert';
      /**
       * The row before the change. If it is set, an upsert that changes the row's key also deletes the old
       * key.
       */
      before?: InputRow | undefined;
      /** Columns that keep the values of the row's previous version. */
      unchanged?: string[] | undefined;
    }
  | { op: 'delete'; /** The row names no partition. */ isInEveryPartition?: boolean }
);

/**
 * The position of a change in a database's log. Offsets sort as text. `time` is in milliseconds, or 0 if it
 * is unknown.
 */
export interface LogPosition {
  offset: string;
  time: number;
}

export interface TypedColumn {
  name: string;
  type: DataType;
}

/** One record does not parse, or does not fit its table. Other records are not affected. */
export class RecordError extends RefusedError {}

/** Quotes a value for a message, and truncates it if it is long. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
