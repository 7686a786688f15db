import { isDeepStrictEqual } from 'node:util';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { sqlType, text } from '@laketender/engine/duckdb/sql';
import type { PreparedBase } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { Physical } from '@laketender/engine/parquet/parquet-schema';
import { withFile } from '@laketender/storage/storage';
import type { DataType } from '@laketender/table-format/avro/table-schema';
import type { RowRun } from '@laketender/table-format/parquet/check-pages';
import {
  readFileLayout,
  type ChunkLocation,
  type SchemaElement,
} from '@laketender/table-format/parquet/thrift';
import type { Condition, Wanted } from '../sql/conditions.ts';

/** Each run costs a scan, so the last one reaches over any further gaps. */
const MAX_RUNS = 16;

/**
 * Returns the rows of the row groups that a base file's statistics do not rule out, and their `share` of the
 * file's bytes.
 */
export async function matchingRuns(
  db: DuckDbSession,
  { table, schema }: TableShape,
  base: PreparedBase,
  wanted: Wanted,
): Promise<{ runs: RowRun[]; share: number }> {
  const layout = await withFile(table.storage, base.path, readFileLayout);
  const leaves = topLevelLeaves(layout.schema);
  const mayHold = (chunks: ChunkLocation[], condition: Condition): string => {
    const [own, stored] = [schema.fields, base.fields].map((fields) =>
      fields.find(({ name }) => name === condition.column),
    );
    const leaf = leaves.get(stored?.storedName ?? condition.column);
    const bounds = leaf && chunks[leaf.position]?.bounds;
    // A value of another type is converted as it is read.
    if (!bounds || !own || !isSameType(own.type, stored?.type)) return 'true';
    // The bounds are in the file's own calendar.
    if (base.calendar?.isJulian && ['date', 'timestamp'].includes(own.type.kind)) return 'true';
    const [low, high] = [bounds.min, bounds.max].map((bytes) =>
      literalOf(Buffer.from(bytes), own.type, leaf.physicalType),
    );
    const isText = own.type.kind === 'string' || own.type.kind === 'enum';
    return low && high ? rangeMeets(low, high, condition, isText) : 'true';
  };
  const tests = layout.rowGroups.map(({ chunks }) =>
    anyList(wanted, (condition) => mayHold(chunks, condition)),
  );
  const [answers = []] = await db.run(
    `test the statistics of ${table.storage.describe(base.path)}`,
    `SELECT ${tests.join(', ')}`,
  );
  const runs: RowRun[] = [];
  const bytes = { all: 0, matching: 0 };
  let start = 0;
  for (const [position, { rows, chunks }] of layout.rowGroups.entries()) {
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const last = runs.at(-1);
    bytes.all += length;
    if (answers[position] === true) {
      bytes.matching += length;
      if (last && (last.end === start || runs.length === MAX_RUNS)) last.end = start + rows;
      else runs.push({ start, end: start + rows });
    }
    start += rows;
  }
  return { runs, share: bytes.matching / bytes.all };
}

/** SQL that is true unless `test` is false for a condition in every list. */
export function anyList(wanted: Wanted, test: (condition: Condition) => string): string {
  return `coalesce(${wanted.map((conditions) => `(${conditions.map(test).join(' AND ') || 'true'})`).join(' OR ')}, true)`;
}

/** A bound on text can be cut in the middle of a character, so text is compared as bytes. */
export function rangeMeets(
  low: string,
  high: string,
  { operator, values }: Condition,
  asBytes = false,
): string {
  const tests = values.map(({ sql }) => {
    const value = asBytes ? `encode(${sql})` : sql;
    if (operator === '=') return `(${low} <= ${value} AND ${high} >= ${value})`;
    return `${operator.startsWith('<') ? low : high} ${operator} ${value}`;
  });
  return `(${tests.join(' OR ')})`;
}

function isSameType(own: DataType, stored: DataType | undefined): boolean {
  if (own.kind === 'decimal') return stored?.kind === 'decimal' && stored.scale === own.scale;
  return own.kind === 'enum' ? stored?.kind === 'string' : isDeepStrictEqual(own, stored);
}

function topLevelLeaves([root, ...elements]: SchemaElement[]): Map<
  string,
  { position: number; physicalType: number }
> {
  const leaves = new Map<string, { position: number; physicalType: number }>();
  let [position, within] = [0, 0];
  for (const { name, physicalType, children } of root ? elements : []) {
    if (within === 0 && physicalType !== undefined) leaves.set(name, { position, physicalType });
    within = Math.max(within - 1, 0) + children;
    if (physicalType !== undefined) position++;
  }
  return leaves;
}

function literalOf(bytes: Buffer, type: DataType, physicalType: number): string | undefined {
  if (type.kind === 'string' || type.kind === 'enum') return `unhex('${bytes.toString('hex')}')`;
  if (type.kind === 'boolean') return bytes.length === 1 ? String(bytes[0] === 1) : undefined;
  const whole = wholeOf(bytes, physicalType, type.kind === 'decimal');
  if (whole === undefined) return undefined;
  switch (type.kind) {
    case 'int':
    case 'long':
      return `CAST('${whole}' AS ${sqlType(type)})`;
    case 'decimal':
      return `TRY_CAST(${text(decimalText(whole, type.scale))} AS ${sqlType(type)})`;
    case 'date':
      return `TRY(DATE '1970-01-01' + CAST('${whole}' AS INTEGER))`;
    case 'timestamp':
      return `TRY(CAST(make_timestamp(CAST('${whole * (type.unit === 'millis' ? 1000n : 1n)}' AS BIGINT)) AS ${sqlType(type)}))`;
    default:
      return undefined;
  }
}

function wholeOf(bytes: Buffer, physicalType: number, isDecimal: boolean): bigint | undefined {
  if (physicalType === Physical.int32) return bytes.length === 4 ? BigInt(bytes.readInt32LE()) : undefined;
  if (physicalType === Physical.int64) return bytes.length === 8 ? bytes.readBigInt64LE() : undefined;
  return isDecimal && bytes.length > 0
    ? BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`))
    : undefined;
}

function decimalText(unscaled: bigint, scale: number): string {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, point)}.${digits.slice(point)}0`;
}
