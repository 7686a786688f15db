import type { ComparisonRequest } from '@laketender/contracts/ingestions';
import type { InputRow, RowChange, TypedColumn } from '@laketender/table-format/record/change';
import { columnNameOf, positionOfColumn } from '@laketender/table-format/record/column-types';
import type { SourceColumn, TableDescription } from './database.ts';

/** The Hudi table that a database's stream keeps equal to its source. */
export interface Target {
  key: string[];
  /** The Hudi table's key, partition and ordering fields. */
  required: string[];
  /** The Hudi table's ordering fields whose type is text. */
  orderedAsText: string[];
  /** The comparison that a user has requested, until it is done. */
  request: ComparisonRequest | null;
  /**
   * Reads the table's row checksums as of its last commit. `absent` lists the columns that must be null.
   * Unless `restoresDropped` is set, the rows of expired partitions are not written again.
   */
  readChecksums(options: {
    columns: TypedColumn[];
    absent: string[];
    restoresDropped: boolean;
  }): Promise<RowChecksums>;
}

/** A checksum of each row of the target, to compare the source's rows with. */
export interface RowChecksums {
  /** Leaves these keys out of the comparison, since the log has written them anew. */
  skip(rows: InputRow[]): Promise<void>;
  /** Notes that the source has these keys. */
  confirm(rows: InputRow[]): Promise<void>;
  /**
   * Confirms the rows' keys, and returns the rows that the target lacks, stores differently, or cannot hold.
   */
  compare(rows: InputRow[]): Promise<{
    differing: { row: InputRow; changes: RowChange[] }[];
    unfit: { row: InputRow; column: string | undefined; reason: string }[];
  }>;
  /**
   * Yields deletes for the keys that were neither confirmed nor skipped, and counts the rows that are kept
   * because other writers wrote them.
   */
  unconfirmed(removeOtherRows: boolean): AsyncGenerator<{ deletes: RowChange[]; kept: number }>;
  close(): Promise<void>;
}

/** The source's names for these columns of the target. */
export function sourceNamesOf(columns: { name: string }[], fields: string[]): string[] {
  const named = fields.map((name) => ({ name }));
  return columns.map(({ name }) => name).filter((name) => positionOfColumn(named, name) >= 0);
}

/** Returns a message if two columns would have the same name in Hudi. */
export function nameClashIn(columns: { name: string }[]): string | undefined {
  const names = new Map<string, string>();
  for (const { name } of columns) {
    const spelt = columnNameOf(name).toLowerCase();
    if (names.has(spelt))
      return `the columns ${names.get(spelt)} and ${name} would have the same name in Hudi`;
    names.set(spelt, name);
  }
  return undefined;
}

/** Returns a message if an ordering field is stored as text, which could let an older row win. */
export function orderingProblemIn(columns: SourceColumn[], ordering: string[]): string | undefined {
  const [name] = sourceNamesOf(
    columns.filter(({ isSpeltOut }) => isSpeltOut),
    ordering,
  );
  return name && `the ordering column ${name} has a type that is kept as text, where 9 comes after 10`;
}

/**
 * Returns a message if the source table's rows can no longer be keyed, partitioned or ordered in the target.
 */
export function incompatibilityOf({ columns, key }: TableDescription, target: Target): string | undefined {
  const clash = nameClashIn(columns);
  if (clash) return clash;
  const missing = target.required.find((name) => sourceNamesOf(columns, [name]).length === 0);
  if (missing !== undefined)
    return `the table no longer has the column ${missing}, which keys, partitions or orders the Hudi table`;
  const orderingProblem = orderingProblemIn(columns, target.orderedAsText);
  if (orderingProblem) return orderingProblem;
  const recordKey = sourceNamesOf(columns, target.key);
  if (key.every((name) => recordKey.includes(name))) return undefined;
  return `the primary key is now ${key.join(', ')}, which the Hudi table's key ${target.key.join(', ')} does not hold`;
}
