import { checksumOf, rowHash, type RowSummary } from '@laketender/engine/base-file/checksum';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, text } from '@laketender/engine/duckdb/sql';
import { Change } from '@laketender/engine/merge/change';
import { describeSlice, mergeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { shownColumnsOf } from '@laketender/engine/read/partition-columns';
import { isMetaField } from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';

/** Rows, each reduced to its key and a hash of that key and its data columns. */
export interface HashedRows extends RowSummary {
  /** A query for `key`, `hash` and `change`. It is valid until the DuckDB session is cleared. */
  query: string;
  /** The most rows that any merge rule could produce from these slices. */
  capacity: number;
}

export interface Differences {
  /** How many keys differ. */
  count: number;
  /** If only one side has the key, `side` names that side. Otherwise it is null. */
  examples: { key: string | null; side: 'left' | 'right' | null }[];
}

const EXAMPLES = 10;
const NO_ROWS = 'SELECT NULL::VARCHAR AS key, 0::UBIGINT AS hash, 0 AS change LIMIT 0';

export async function hashRows(
  db: DuckDbSession,
  shape: TableShape,
  slices: FileSlice[],
  reading: Parameters<typeof prepareSlice>[2],
): Promise<HashedRows> {
  const key = columnName(shape.schema.fields.findIndex(({ name }) => name === '_hoodie_record_key'));
  const columns = shownColumnsOf(shape).filter(({ field }) => !isMetaField(field.name));
  const fields = columns.map(({ field }) => field);
  const files: string[] = [];
  let capacity = 0;
  for (const slice of slices) {
    const prepared = await prepareSlice(shape, slice, reading);
    const { rows, logEvents } = await mergeSlice(db, shape, prepared);
    const hash = rowHash(fields, [...columns.map((column) => column.valueIn(slice.partition)), key]);
    const file = text(db.newFile());
    await db.run(
      `read ${describeSlice(shape, slice)}`,
      `COPY (SELECT ${key} AS key, ${hash} AS hash, change FROM (${rows})) TO ${file} (FORMAT parquet)`,
    );
    files.push(file);
    capacity += (prepared.base?.rows ?? 0) + logEvents;
  }
  const query =
    files.length > 0
      ? `SELECT * FROM read_parquet([${files.join(', ')}], hive_partitioning = false)`
      : NO_ROWS;
  const [[rows, sum] = []] = await db.run(
    'count rows',
    `SELECT count(*), coalesce(sum(hash), 0) FROM (${query})`,
  );
  return { query, capacity, rows: Number(rows), checksum: checksumOf(sum as bigint) };
}

/**
 * The keys whose rows differ. Without meta fields there are no keys, and a changed row counts on both sides.
 */
export async function differencesOf(
  db: DuckDbSession,
  left: HashedRows,
  right: HashedRows,
): Promise<Differences> {
  if (left.rows === right.rows && left.checksum === right.checksum) return { count: 0, examples: [] };
  const byKey = ({ query }: HashedRows): string =>
    `(SELECT coalesce(key, hash::VARCHAR) AS id, any_value(key) AS key, count(*) AS n, sum(hash) AS total
      FROM (${query}) GROUP BY 1)`;
  return firstOf(
    db,
    `SELECT coalesce(l.key, r.key) AS key, CASE WHEN r.n IS NULL THEN 'left' WHEN l.n IS NULL THEN 'right' END AS side
     FROM ${byKey(left)} l FULL JOIN ${byKey(right)} r ON l.id = r.id
     WHERE l.n IS DISTINCT FROM r.n OR l.total IS DISTINCT FROM r.total`,
  );
}

/** The input rows that no log touches, and that the output lacks or has changed. */
export function lostRowsOf(db: DuckDbSession, input: HashedRows, output: HashedRows): Promise<Differences> {
  return firstOf(
    db,
    `SELECT key, 'left' AS side FROM (SELECT key, hash FROM (${input.query}) WHERE change = ${Change.none}
       EXCEPT ALL SELECT key, hash FROM (${output.query}))`,
  );
}

async function firstOf(db: DuckDbSession, differing: string): Promise<Differences> {
  const found = await db.run(
    'compare rows',
    `SELECT key, side, count(*) OVER () FROM (${differing}) ORDER BY key LIMIT ${EXAMPLES}`,
  );
  return {
    count: Number(found[0]?.[2] ?? 0),
    examples: found.map(([key, side]) => ({ key, side }) as Differences['examples'][number]),
  };
}
