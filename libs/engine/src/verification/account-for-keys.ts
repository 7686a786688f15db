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
  /** A query for the versions in the result, from `KeyVersions`. */
  result: string;
  /** SQL over `file_row_number` for the base rows that the result is known to have too. `result` leaves them out. */
  carried?: string;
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
    `SELECT slice, sum(base_rows) FILTER (is_logged), ${counts.join(', ')} FROM (${keysOf(versions, merge, takesValues)}) GROUP BY slice`,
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

/**
 * Returns a query with one row for each key in a log, and one for all the other keys of each slice. It uses no
 * `FILTER` or `arg_max`, with which DuckDB takes twice as long.
 */
function keysOf(
  versions: KeyVersions,
  { inputs, result, carried = 'false' }: Merge,
  takesValues: boolean,
): string {
  const sides = [`SELECT *, true AS is_result, false AS is_base FROM (${result})`];
  if (inputs.baseProjection)
    sides.push(versions.ofBaseFiles(inputs.baseFiles, inputs.baseProjection, [carried, 'true']));
  // Hudi 0.15.0 compares decimals by their bytes.
  const isOdd = `ord IS NULL${versions.ordering.length === 1 && versions.ordering[0]!.type.kind === 'decimal' ? ' OR ord < 0' : ''}`;
  // Where a row takes values from the key's other rows, it can take their delete marker too.
  const isMarked = takesValues ? 'may_delete AND NOT is_unordered' : 'false';
  const logged = `SELECT slice, id, log_ord, log_is_odd, may_be_deleted, ord AS last_ord, stamp AS last_stamp,
      is_delete AS last_is_delete, may_delete AS last_may_delete, is_unordered AS last_is_unordered
    FROM log JOIN (SELECT max(pos) AS pos, max(ord) AS log_ord, bool_or(may_delete) AS may_be_deleted,
      bool_or(${isOdd} OR coalesce(${isMarked}, false)) AS log_is_odd FROM log GROUP BY id) USING (pos)`;
  const stored = `SELECT slice, id, count_if(is_base) AS in_base, count_if(is_result) AS in_result,
      sum((hash(key, stamp) >> 1)::BIGINT * (is_result::INTEGER - is_base::INTEGER)) AS difference,
      max(if(is_result, stamp, NULL)) AS result_stamp, max(if(is_result, ord, NULL)) AS result_ord,
      max(if(is_base, ord, NULL)) AS base_ord, bool_or(is_base AND (${isOdd})) AS base_is_odd
    FROM (SELECT *, CASE WHEN hash(slice, key) IN (SELECT id FROM logged) THEN hash(slice, key) END AS id
      FROM (${sides.join(' UNION ALL ')})) WHERE id IS NOT NULL OR is_base <> is_result GROUP BY slice, id`;
  return `WITH log AS MATERIALIZED (SELECT * EXCLUDE (key), hash(slice, key) AS id FROM (${versions.ofLog(inputs)})),
      logged AS MATERIALIZED (${logged})
    SELECT *, may_be_deleted IS NOT NULL AS is_logged, coalesce(in_base, 0) AS base_rows, coalesce(in_result, 0) AS result_rows,
      result_ord = greatest(log_ord, base_ord) AS result_is_greatest, last_ord = greatest(log_ord, base_ord) AS last_is_greatest,
      NOT (log_is_odd OR coalesce(base_is_odd, false)) AS is_comparable
    FROM (${stored}) FULL JOIN logged USING (slice, id)`;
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
    [() => 'rows that no log names were lost, added or changed', 'NOT is_logged AND difference <> 0'],
    [
      (count) => `${keys(count)} went without a delete that wins`,
      `is_logged AND result_rows < ${copies} AND (NOT may_be_deleted OR ${lastRowWins})`,
    ],
    [(count) => `${keys(count)} came out doubled`, `is_logged AND result_rows > ${copies}`],
    [
      (count) => `${keys(count)} outlived a delete that wins`,
      `result_rows > 0 AND last_is_delete AND (last_is_unordered OR ${lastPrevails})`,
    ],
    [
      (count) => `${keys(count)} kept a version that loses`,
      takesValues ? 'false' : `is_logged AND (${isStale.join(' OR ')})`,
    ],
  ];
}
