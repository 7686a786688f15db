import type { DuckDbSession } from '../duckdb/session.ts';
import type { SortOrder } from './sort-order.ts';

/** The table of sampled values, with the column `vN` for the Nth sort column. */
export const SAMPLE = 'sort_sample';
const SAMPLE_ROWS = 32_768;
/** A Z-order cuts each column at 2^BITS - 1 quantiles. */
const BITS = 10;

/**
 * Reads the sort columns once, and fills the `SAMPLE` table. Returns a query for each row's `slice` and sort
 * columns, which are named as in the sample.
 */
export async function takeSample(db: DuckDbSession, rows: string, { columns }: SortOrder): Promise<string> {
  const task = 'sample the sort columns';
  const values = columns.map(({ value }, i) => `${value} AS v${i}`);
  await db.run(
    task,
    `CREATE OR REPLACE TEMP TABLE sort_values AS SELECT slice, ${values.join(', ')} FROM (${rows})`,
  );
  await db.run(
    task,
    `CREATE OR REPLACE TEMP TABLE ${SAMPLE} AS FROM sort_values USING SAMPLE reservoir(${SAMPLE_ROWS} ROWS) REPEATABLE (1)`,
  );
  return 'FROM sort_values';
}

/**
 * Returns a query for the `kept` columns of `rows` in sort order. Nulls come first, as in Spark. For a
 * Z-order, `takeSample` must have run first.
 */
export async function sorted(
  db: DuckDbSession,
  rows: string,
  kept: string[],
  order: SortOrder,
  ...tieBreakers: string[]
): Promise<string> {
  if (order.columns.length === 0) return `SELECT ${kept.join(', ')} FROM (${rows})`;
  const linear = order.columns.map(({ value }) => `${value} NULLS FIRST`);
  const [source, keys] =
    order.layout === 'zorder' ? [await ranked(db, rows, order), zKeys(order)] : [rows, []];
  return `SELECT ${kept.join(', ')} FROM (${source}) ORDER BY ${[...keys, ...linear, ...tieBreakers].join(', ')}`;
}

/**
 * Adds each row's rank in every sort column, so that columns weigh the same whatever their type and skew. Two
 * binary searches count the quantiles below the row's value, and those at or below it. Their sum is the
 * middle of a frequent value's run, so that a column with few values still decides the first bit.
 */
async function ranked(db: DuckDbSession, rows: string, { columns }: SortOrder): Promise<string> {
  const quantiles = Array.from({ length: 2 ** BITS - 1 }, (_, i) => (i + 1) / 2 ** BITS);
  for (const i of columns.keys()) {
    await db.run(
      'find the quantiles of a sort column',
      `SET VARIABLE cuts${i} = (SELECT quantile_disc(v${i}, [${quantiles.join(', ')}]::DOUBLE[]) FROM ${SAMPLE})`,
    );
  }
  const searches = columns.flatMap(({ value }, i) => [
    { name: `below${i}`, passes: `${value} > getvariable('cuts${i}')` },
    { name: `upto${i}`, passes: `${value} >= getvariable('cuts${i}')` },
  ]);
  let query = `SELECT *, ${searches.map(({ name }) => `0 AS ${name}`).join(', ')} FROM (${rows})`;
  for (let step = 2 ** (BITS - 1); step >= 1; step /= 2) {
    const next = searches.map(
      ({ name, passes }) =>
        `${name} + CASE WHEN ${passes}[${name} + ${step}] THEN ${step} ELSE 0 END AS ${name}`,
    );
    query = `SELECT * REPLACE (${next.join(', ')}) FROM (${query})`;
  }
  return query;
}

/** Returns a sort key for each bit of the ranks, highest first. Each key holds that bit of every column. */
function zKeys({ columns }: SortOrder): string[] {
  return Array.from({ length: BITS + 1 }, (_, level) => {
    const bits = columns.map(
      (_, i) => `(((below${i} + upto${i}) >> ${BITS - level}) & 1) * ${2 ** (columns.length - 1 - i)}`,
    );
    return `CAST(${bits.join(' + ')} AS UTINYINT)`;
  });
}
