import type { DuckDBValue } from '@duckdb/node-api';
import type { DuckDbSession } from '../duckdb/session.ts';

/**
 * Computes the aggregates for each file in one statement. `files` is the number of files, and `rows` has a
 * `file_index` column. A file without rows gets no values, or the aggregates of an empty input.
 */
export async function aggregatesByFile(
  db: DuckDbSession,
  task: string,
  aggregates: string[],
  rows: string,
  files: number,
): Promise<DuckDBValue[][]> {
  // Grouping would slow a large file down.
  if (files === 1) return db.run(task, `SELECT ${aggregates.join(', ')} FROM ${rows}`);
  const found = await db.run(task, `SELECT file_index, ${aggregates.join(', ')} FROM ${rows} GROUP BY 1`);
  const byIndex = new Map(found.map(([index, ...values]) => [Number(index), values]));
  return Array.from({ length: files }, (_, index) => byIndex.get(index) ?? []);
}
