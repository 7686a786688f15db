import { VerificationError } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { MergeInputs } from '../merge/inputs.ts';
import { describeSlice } from '../merge/merge-slice.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { declaredOrderOf } from './declared-order.ts';
import { KeyVersions } from './key-versions.ts';

// The merge rules differ in many edge cases. This check uses none of them, and tests what holds under all.

export interface Merge {
  /** The slices that were merged together. Each has a log. */
  slices: PreparedSlice[];
  inputs: MergeInputs;
  /** A query for the result: the table's columns by position, and the number of each row's `slice`. */
  rows: string;
}

/**
 * Throws unless each key of the inputs was kept, replaced or deleted as the inputs require. Returns, for each
 * slice, the number of base rows whose key is in its log.
 */
export async function accountForKeys(db: DuckDbSession, shape: TableShape, merge: Merge): Promise<number[]> {
  const versions = new KeyVersions(shape);
  const takesValues = merge.slices.some(({ log }) => log?.rule.fill);
  const faults = faultsUnder(shape, versions, takesValues);
  const counts = faults.map(([, condition]) => `count_if(${condition})`);
  const found = await db.run(
    `account for the keys of ${describeSlice(shape, merge.slices[0]!.slice)}`,
    `SELECT slice, sum(base_rows) FILTER (events > 0), ${counts.join(', ')} FROM (${keysOf(versions, merge, takesValues)}) GROUP BY slice`,
  );
  const touched = merge.slices.map(() => 0);
  for (const [slice, baseRows, ...keys] of found) {
    touched[Number(slice)] = Number(baseRows ?? 0);
    const named = faults.flatMap(([describe], i) =>
      Number(keys[i] ?? 0) > 0 ? describe(Number(keys[i])) : [],
    );
    if (named.length === 0) continue;
    throw new VerificationError(
      `The merge of ${describeSlice(shape, merge.slices[Number(slice)]!.slice)} does not agree with its inputs, ` +
        `so nothing was committed: ${named.join('; ')}.`,
    );
  }
  return touched;
}

/** Returns a query with one row for each key in a log, and one for all the other keys of each slice. */
function keysOf(versions: KeyVersions, { inputs, rows }: Merge, takesValues: boolean): string {
  const sides = [`SELECT *, true AS is_result FROM (${versions.ofRows(rows)})`];
  if (inputs.baseProjection)
    sides.push(`SELECT *, false FROM (${versions.ofBaseFiles(inputs.baseFiles, inputs.baseProjection)})`);
  const input = 'FILTER (NOT is_result)';
  const base = 'FILTER (NOT is_result AND pos IS NULL)';
  // Hudi 0.15.0 compares decimals by their bytes.
  const isOdd =
    versions.ordering.length === 1 && versions.ordering[0]!.type.kind === 'decimal' ? 'ord < 0' : 'false';
  // Where a row takes values from the key's other rows, it can take their delete marker too.
  const isMarked = takesValues ? 'may_delete AND NOT is_unordered' : 'false';
  return `WITH log AS MATERIALIZED (SELECT *, hash(slice, key) AS touched, false AS is_result FROM (${versions.ofLog(inputs)}))
    SELECT slice, count(pos) AS events, count(*) ${base} AS base_rows, count_if(is_result) AS result_rows,
      sum(hash(key, stamp)) ${base} AS base_sum, sum(hash(key, stamp)) FILTER (is_result) AS result_sum,
      any_value(stamp) FILTER (is_result) AS result_stamp, arg_max(stamp, pos) AS last_stamp,
      any_value(ord) FILTER (is_result) = max(ord) ${input} AS result_is_greatest,
      arg_max_null(ord, pos) = max(ord) ${input} AS last_is_greatest,
      NOT bool_or(ord IS NULL OR ${isOdd} OR coalesce(${isMarked}, false)) ${input} AS is_comparable,
      bool_or(may_delete) AS may_be_deleted, arg_max(is_delete, pos) AS last_is_delete,
      arg_max(may_delete, pos) AS last_may_delete, arg_max(is_unordered, pos) AS last_is_unordered
    FROM (FROM log UNION ALL BY NAME
      SELECT *, CASE WHEN hash(slice, key) IN (SELECT touched FROM log) THEN hash(slice, key) END AS touched
      FROM (${sides.join(' UNION ALL ')}))
    GROUP BY slice, touched`;
}

type Fault = [describe: (keys: number) => string, condition: string];

function faultsUnder({ table }: TableShape, { ordering }: KeyVersions, takesValues: boolean): Fault[] {
  const order = declaredOrderOf(table.config);
  const lastPrevails = order === 'unknown' ? 'false' : 'is_comparable AND last_is_greatest';
  const lastRowWins = `(${lastPrevails} AND NOT last_may_delete${order === 'last' ? ' OR NOT may_be_deleted' : ''})`;
  const greatestWins = order === 'greatest' && !ordering.some(({ isNested }) => isNested);
  const isStale = [
    `${lastRowWins} AND result_stamp <> last_stamp`,
    ...(greatestWins ? ['is_comparable AND NOT may_be_deleted AND NOT result_is_greatest'] : []),
  ];
  const keys = (count: number): string => (count === 1 ? '1 key' : `${count} keys`);
  // A base file can hold a key twice, and each copy is merged.
  const copies = 'greatest(base_rows, 1)';
  return [
    [
      () => 'rows that no log names were lost, added or changed',
      'events = 0 AND base_sum IS DISTINCT FROM result_sum',
    ],
    [
      (count) => `${keys(count)} went without a delete that wins`,
      `events > 0 AND result_rows < ${copies} AND (NOT may_be_deleted OR ${lastRowWins})`,
    ],
    [(count) => `${keys(count)} came out doubled`, `events > 0 AND result_rows > ${copies}`],
    [
      (count) => `${keys(count)} outlived a delete that wins`,
      `result_rows > 0 AND last_is_delete AND (last_is_unordered OR ${lastPrevails})`,
    ],
    [
      (count) => `${keys(count)} kept a version that loses`,
      takesValues ? 'false' : `events > 0 AND (${isStale.join(' OR ')})`,
    ],
  ];
}
