import type { DuckDBValue } from '@duckdb/node-api';
import { duckdb } from '@laketender/engine/duckdb/api';

export type Json = string | number | boolean | null | Json[] | { [name: string]: Json };

/**
 * Converts a value to JSON as `laketender read` prints it. A number that a JSON reader would round becomes a
 * string.
 */
export function jsonValueOf(value: DuckDBValue): Json {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof duckdb.DuckDBBlobValue) return Buffer.from(value.bytes).toString('base64');
  if (value instanceof duckdb.DuckDBDecimalValue) return String(value).replace(/^(-?)\./, '$10.');
  if (value instanceof duckdb.DuckDBDateValue && !value.isFinite)
    return value.days > 0 ? 'infinity' : '-infinity';
  if (value instanceof duckdb.DuckDBTimestampTZValue) return isoOf(value.micros, 'Z');
  if (value instanceof duckdb.DuckDBTimestampValue) return isoOf(value.micros, '');
  if ('items' in value) return value.items.map(jsonValueOf);
  if (value instanceof duckdb.DuckDBStructValue)
    return Object.fromEntries(
      Object.entries(value.entries).map(([name, member]) => [name, jsonValueOf(member)]),
    );
  if (value instanceof duckdb.DuckDBMapValue)
    return Object.fromEntries(value.entries.map(({ key, value }) => [String(key), jsonValueOf(value)]));
  if (value instanceof duckdb.DuckDBUnionValue || value instanceof duckdb.DuckDBVariantValue)
    return jsonValueOf(value.value);
  return String(value);
}

function isoOf(micros: bigint, zone: string): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const date = new Date(Number((micros - fraction) / 1000n));
  if (Number.isNaN(date.getTime())) return String(new duckdb.DuckDBTimestampValue(micros));
  return `${date.toISOString().slice(0, -4)}${String(fraction).padStart(6, '0')}${zone}`;
}
