import type { DuckDbSession } from '../duckdb/session.ts';
import { sqlType, text } from '../duckdb/sql.ts';
import type { SortColumn, SortOrder } from '../sort/sort-order.ts';
import { SAMPLE } from '../sort/sort-rows.ts';

/** The average share of the rewritten rows that a filter on one value of a column skips by min/max ranges. */
export interface Skipping {
  column: string;
  /** `before` and `after` count whole files, as Hudi's data skipping does. */
  before: number;
  after: number;
  /** Like `after`, but also counts skipped Parquet row groups. */
  afterByRowGroup: number;
}

const PROBES = 512;
const OLD_RANGES = 'old_ranges';
const NEW_RANGES = 'new_ranges';

/** Records the value ranges of one clustering group's old and new files. `takeSample` must have run first. */
export class SkippingMeter {
  private readonly db: DuckDbSession;
  private readonly columns: SortColumn[];

  constructor(db: DuckDbSession, { columns }: SortOrder) {
    this.db = db;
    this.columns = columns;
  }

  /** `rows` is the query for the sort columns that `takeSample` returns. */
  async noteInput(rows: string): Promise<void> {
    const ranges = this.columns.map((_, i) => `min(v${i}) AS low${i}, max(v${i}) AS high${i}`);
    await this.run(`CREATE OR REPLACE TEMP TABLE ${OLD_RANGES} AS
      SELECT count(*) AS n, ${ranges.join(', ')} FROM (${rows}) GROUP BY slice`);
    await this.run(
      `CREATE OR REPLACE TEMP TABLE ${NEW_RANGES} (file VARCHAR, path VARCHAR, n BIGINT, low VARCHAR, high VARCHAR)`,
    );
  }

  /** Records a new file's ranges from its footer, which is where a reader finds them. */
  async noteOutput(file: string): Promise<void> {
    const paths = this.columns.map(({ path }) => text(path.join(', ')));
    await this
      .run(`INSERT INTO ${NEW_RANGES} SELECT file_name, path_in_schema, row_group_num_rows, stats_min_value, stats_max_value
      FROM parquet_metadata(${text(await this.db.link(file))}) WHERE path_in_schema IN (${paths.join(', ')})`);
  }

  async result(): Promise<Skipping[]> {
    const found: Skipping[] = [];
    for (const [i, { path, type }] of this.columns.entries()) {
      const rowGroups = `SELECT file, n, TRY_CAST(low AS ${sqlType(type)}) AS low, TRY_CAST(high AS ${sqlType(type)}) AS high
        FROM ${NEW_RANGES} WHERE path = ${text(path.join(', '))}`;
      found.push({
        column: path.join('.'),
        before: await this.skipped(i, `SELECT n, low${i} AS low, high${i} AS high FROM ${OLD_RANGES}`),
        after: await this.skipped(
          i,
          `SELECT sum(n) AS n, min(low) AS low, max(high) AS high FROM (${rowGroups}) GROUP BY file`,
        ),
        afterByRowGroup: await this.skipped(i, rowGroups),
      });
    }
    return found;
  }

  private async skipped(column: number, ranges: string): Promise<number> {
    const [[share] = []] = await this.run(
      `SELECT CAST(coalesce(sum(n) FILTER (probe < low OR probe > high) / sum(n), 0) AS DOUBLE) FROM (${ranges}),
       (SELECT v${column} AS probe FROM ${SAMPLE} WHERE probe IS NOT NULL ORDER BY hash(rowid) LIMIT ${PROBES})`,
    );
    return Number(share);
  }

  private run(sql: string): ReturnType<DuckDbSession['run']> {
    return this.db.run('measure what a filter can skip', sql);
  }
}

/** Averages the groups' results, weighted by their row counts. */
export function overallSkipping(groups: { rows: number; skipping: Skipping[] }[]): Skipping[] {
  const rows = Math.max(
    1,
    groups.reduce((sum, group) => sum + group.rows, 0),
  );
  return (groups[0]?.skipping ?? []).map(({ column }, i) => {
    const mean = (share: Exclude<keyof Skipping, 'column'>): number =>
      Number(
        (groups.reduce((sum, group) => sum + group.rows * group.skipping[i]![share], 0) / rows).toFixed(4),
      );
    return { column, before: mean('before'), after: mean('after'), afterByRowGroup: mean('afterByRowGroup') };
  });
}
