import { RefusedError } from '@laketender/common/errors';
import type { Field } from '@laketender/table-format/avro/table-schema';
import type { Point } from '@laketender/table-format/time-travel/point';
import { parseTime } from '@laketender/table-format/time-travel/user-times';
import { text } from '../duckdb/sql.ts';
import type { EventFilter } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';

export interface Boundary {
  column: string;
  /** A time, or a number in the column's own terms. */
  before: string | number;
  /** The unit of an integer column that counts time from 1970. */
  unit?: 'seconds' | 'millis' | 'micros' | undefined;
}

/** Everything that determines the rows of a snapshot view. */
export interface Pin {
  point: Point;
  cut?: Cut | undefined;
}

export interface Cut extends Boundary {
  /**
   * The boundary as an instant time: writes from then on are late. Null if the boundary is a bare number,
   * which names no point in time.
   */
  lateFrom: string | null;
  /** The partitions whose latest slices do not suffice, each with the write after which it is replayed. */
  replays: [partition: string, after: string][];
}

/** A boundary as SQL over the table's columns. */
export interface BoundarySql {
  field: Field;
  /** SQL for the value that the column is compared with. Null if the column must be cast first. */
  limit: string | null;
  /** SQL for whether `value` is before the boundary. It evaluates to null if `value` is null. */
  isBefore(value: string): string;
  /** The boundary in milliseconds since 1970. Null if it is a bare number. */
  epochMs: number | null;
}

const PER_SECOND = { seconds: 1n, millis: 1000n, micros: 1_000_000n };

export function boundarySqlOf(
  { schema, table }: TableShape,
  { column, before, unit }: Boundary,
): BoundarySql {
  const refuse = (cause: string): never => {
    throw new RefusedError(`The event time ${JSON.stringify(column)} cannot be used, since ${cause}.`);
  };
  if (!table.config.hasMetaFields) refuse('the table has no meta fields');
  const field = schema.fields.find(({ name }) => name === column) ?? refuse('the table has no such column');
  const { type } = field;
  const isWhole = type.kind === 'int' || type.kind === 'long';
  const below = (limit: string, epochMs: number | null): BoundarySql => ({
    field,
    limit,
    isBefore: (value) => `(${value} < ${limit})`,
    epochMs,
  });
  if (unit !== undefined && !isWhole) refuse('only a column of whole numbers has a unit');

  if (/^-?\d{1,19}$/.test(String(before))) {
    if (!isWhole) refuse(`it is of the type ${type.kind}, and ${before} is a bare number`);
    return below(String(before), unit ? Number((BigInt(before) * 1000n) / PER_SECOND[unit]) : null);
  }
  const time = parseTime(String(before)) ?? refuse(`${JSON.stringify(before)} is no time or whole number`);
  const epochMs = time.wallMs - (time.offsetMs ?? 0);
  const micros = /\.\d{3}(\d{1,3})/.exec(String(before))?.[1]?.padEnd(3, '0') ?? '000';
  const spelt = (ms: number): string => new Date(ms).toISOString().replace('Z', micros);
  const moment = `TIMESTAMPTZ ${text(`${spelt(epochMs)}Z`)}`;
  if (isWhole) {
    const perSecond =
      PER_SECOND[unit ?? refuse('it holds numbers. Give their unit: seconds, millis or micros')];
    return below(
      String(((BigInt(epochMs) * 1000n + BigInt(micros)) * perSecond + 999_999n) / 1_000_000n),
      epochMs,
    );
  }
  if (type.kind === 'timestamp' && type.utc) return below(moment, epochMs);
  // Local timestamps and dates have no zone, so the boundary's wall-clock time is used as it is written.
  if (type.kind === 'timestamp' || type.kind === 'date')
    return below(`TIMESTAMP ${text(spelt(time.wallMs))}`, epochMs);
  if (type.kind !== 'string') refuse(`it is of the type ${type.kind}`);
  return { field, limit: null, isBefore: (value) => `(CAST(${value} AS TIMESTAMPTZ) < ${moment})`, epochMs };
}

/** SQL for whether a row is before the boundary. A row without an event time is judged by its commit time. */
export function rowIsBefore(
  sql: BoundarySql,
  lateFrom: string | null,
  column: (name: string) => string,
): string {
  const isEarly = lateFrom === null ? 'true' : `${column('_hoodie_commit_time')} < ${text(lateFrom)}`;
  return `coalesce(${sql.isBefore(column(sql.field.name))}, ${isEarly})`;
}

/** A delete counts if it was committed before the boundary, or carries an event time that is before it. */
export function eventsBefore(sql: BoundarySql, lateFrom: string | null): EventFilter {
  return (event, { ordering }, isIn) => {
    const own = event.column(sql.field.name);
    const ordersTable = ordering.length === 1 && ordering[0]?.of(event) === own;
    const carried = ordersTable ? `CASE WHEN NOT ${event.isUnorderedDelete} THEN ${event.ordering} END` : own;
    const isBefore = sql.isBefore(`CASE WHEN ${event.isTombstone} THEN ${carried} ELSE ${own} END`);
    const deleteCounts =
      lateFrom === null
        ? `coalesce(${isBefore}, true)`
        : `(${isIn(({ instant }) => instant < lateFrom)} OR coalesce(${isBefore}, false))`;
    const rowCounts = rowIsBefore(sql, lateFrom, (name) => event.column(name));
    return `CASE WHEN ${event.isDelete} THEN ${deleteCounts} ELSE ${rowCounts} END`;
  };
}

export function isLate({ lateFrom }: Pick<Cut, 'lateFrom'>, time: string): boolean {
  return lateFrom !== null && time >= lateFrom;
}
