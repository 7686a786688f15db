import { createHash } from 'node:crypto';
import type { Comparison } from '@laketender/contracts/ingestions';
import type { TypedColumn } from '@laketender/table-format/record/change';
import type { KeyRange, TableDescription, TableIdentity } from './database.ts';

/** Where an ingestion is in a database. Each commit stores it as JSON. */
export interface Position {
  log: string;
  /** The key ranges that the first copy has yet to read. That copy ends before the log is read. */
  ranges: KeyRange[];
  /** Every combination of column name and type that the source table has had. */
  seen: string[];
  /** The shape of the table whose changes the log holds. Commits made by release 0.1.0 lack it. */
  shape?: TableShape;
  /** The comparison that is under way. */
  comparing?: RunningComparison | undefined;
  /** The last comparison that has finished. */
  compared?: Comparison | undefined;
  /** When the first copy or the last comparison ended, in milliseconds. */
  equalAt?: number;
  /** The reason why a reconciliation is needed ahead of its schedule. */
  drift?: string | undefined;
  /** The ids of the last comparison request that was started (`taken`) and the last that was fulfilled. */
  requests?: { taken: string; done?: string | undefined } | undefined;
}

export interface RunningComparison extends Comparison {
  /** The key ranges that are left to compare. Null until the ranges are planned. */
  ranges: KeyRange[] | null;
  removeOtherRows: boolean;
}

export interface TableShape {
  identity: TableIdentity;
  key: string[];
  columns: [name: string, identity: string, number: number | null][];
}

const IDENTITY_CHANGES: Record<keyof TableIdentity, string> = {
  server: 'Another server answers at its address.',
  table: 'Another table has taken its name.',
  partitions: 'Its partitions have changed.',
  storage: 'The source table was truncated or rewritten.',
  publication: 'Its publication or its replica identity has changed.',
  columns: 'Its columns have changed.',
};

/** Returns a short hash of `value`. Identities must be short, since every commit stores them. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}

export function shapeOf({ identity, key, columns }: TableDescription): TableShape {
  return {
    identity,
    key,
    columns: columns.map((column) => [column.name, column.identity, column.number ?? null]),
  };
}

/**
 * Returns the reason why the table must be copied again, or null if the log has every difference between the
 * stored rows and the table as it is now.
 */
export function reasonToCopy({ shape, seen }: Position, now: TableDescription): string | null {
  if (!shape) return 'Its earlier commits do not say which table they followed.';
  for (const [part, reason] of Object.entries(IDENTITY_CHANGES) as [keyof TableIdentity, string][])
    if (shape.identity[part] !== now.identity[part]) return reason;
  if (JSON.stringify(shape.key) !== JSON.stringify(now.key)) return 'Its primary key has changed.';
  for (const { name, identity, hasDefault } of now.columns) {
    const earlier = shape.columns.find(([each]) => each === name);
    if (earlier?.[1] === identity) continue;
    if (earlier || namesIn(seen).includes(name))
      return `The column ${name} was replaced, or its type has changed.`;
    if (hasDefault || shape.columns.some(([, each]) => each === identity))
      return `The column ${name} has values that the log does not show.`;
  }
  return null;
}

export function withSeen(seen: string[], columns: TypedColumn[]): string[] {
  return [...new Set([...seen, ...columns.map(signatureOf)])];
}

/** Returns the column names in `seen`. A name appears once for each type that the column has had. */
export function namesIn(seen: string[]): string[] {
  return seen.map((signature) => signature.slice(0, signature.lastIndexOf(' ')));
}

export function signatureOf({ name, type }: TypedColumn): string {
  return `${name} ${typeNameOf(type)}`;
}

export function typeNameOf(type: TypedColumn['type']): string {
  return type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind;
}
