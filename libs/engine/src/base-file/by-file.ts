import type { DuckDBValue } from '@duckdb/node-api';
import type { Workbench } from '../duckdb/workbench.ts';

/**
 * The aggregates' values for each of so many files, in one statement. `rows` has their `file_index`. A file without
 * rows has no values, or those of no rows.
 */
export async function aggregatesByFile(
  bench: Workbench,
  task: string,
  aggregates: string[],
  rows: string,
  files: number,
): Promise<DuckDBValue[][]> {
  // Grouping would slow a large file down.
  if (files === 1) return bench.run(task, `SELECT ${aggregates.join(', ')} FROM ${rows}`);
  const found = await bench.run(task, `SELECT file_index, ${aggregates.join(', ')} FROM ${rows} GROUP BY 1`);
  const byIndex = new Map(found.map(([index, ...values]) => [Number(index), values]));
  return Array.from({ length: files }, (_, index) => byIndex.get(index) ?? []);
}
