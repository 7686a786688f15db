import type { DataType } from '../avro/table-schema.ts';
import { RefusedError } from '../errors.ts';

/**
 * A row on its way into a table, as JSON would hold it. Numbers that a double cannot hold are bigints or lossless
 * numbers, bytes are buffers or base64, and dates and times are ISO 8601. Any value can also be given as text.
 */
export type InputRow = Record<string, unknown>;

/** With `before`, an upsert that changes a row's key also deletes the old one. `key` is for a writer that makes its own. */
export type RowChange = { row: InputRow; key?: string } & (
  { op: 'upsert'; before?: InputRow | undefined } | { op: 'delete' }
);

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
