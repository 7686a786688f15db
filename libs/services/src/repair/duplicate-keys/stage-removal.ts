import { RefusedError } from '@laketender/common/errors';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { text } from '@laketender/engine/duckdb/sql';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { storedColumn } from '@laketender/engine/read/relation';
import { joinPath } from '@laketender/storage/storage';
import { latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { quoted } from '@laketender/table-format/record/change';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import {
  countOf,
  DOUBLED,
  findDuplicates,
  rowsOf,
  TASK,
} from '../../doctor/duplicate-keys/find-duplicates.ts';
import { KEY_COLUMN } from '../../doctor/duplicate-keys/key-column.ts';
import { slicesByScope, type KeyScope } from '../../doctor/duplicate-keys/key-scope.ts';
import { obstacleToRepair } from '../../doctor/duplicate-keys/obstacles.ts';
import { pickWinners } from './pick-winners.ts';

/** Where the doctor has found duplicate keys. */
export interface RemovalTarget {
  scope: KeyScope;
  partitions: string[];
  /**
   * If true, removed rows are listed by their sequence numbers, and not by their keys and ordering values.
   */
  hidesValues: boolean;
}

/** A staged removal of duplicate rows. The rows are in the DuckDB session's tables `copies` and `winners`. */
export interface Removal {
  shape: TableShape;
  /** The slices that hold a duplicate key. A slice's position is its `grp` in SQL. */
  slices: FileSlice[];
  removedRows: number;
  /** Sentences that describe the first rows to be removed. */
  listed: string[];
}

const MAX_LISTED_ROWS = 100;

/**
 * Finds which rows to remove and which to keep. Returns null if no key has several rows. It writes nothing to
 * the table.
 */
export async function stageRemoval(
  db: DuckDbSession,
  table: HudiTable,
  target: RemovalTarget,
): Promise<Removal | null> {
  const all = (await listFileGroups(table, target.partitions)).flatMap((group) => latestSliceOf(group) ?? []);
  const shape = await shapeOf(table, all);
  if (!shape) return null;
  shape.committed.assertNoGroupLost(all, new Set(target.partitions));
  const slices: FileSlice[] = [];
  for (const [scope, candidates] of slicesByScope(all, target.scope).entries()) {
    const { duplicates } = await findDuplicates(db, shape, candidates);
    if (!duplicates) continue;
    const obstacle = await obstacleToRepair(shape, all, duplicates.spansGroups);
    if (obstacle !== undefined)
      throw new RefusedError(
        `${table.storage.location}: its duplicate keys cannot be repaired, since ${obstacle}.`,
      );
    for (const position of duplicates.slices) {
      const slice = candidates[position]!;
      const rows = await rowsOf(db, shape, slice);
      await db.run(
        TASK,
        `${slices.length === 0 ? 'CREATE OR REPLACE TEMP TABLE found AS' : 'INSERT INTO found'}
         SELECT * EXCLUDE (change), ${scope} AS scope, ${text(slice.partition)} AS part, ${slices.length} AS grp
         FROM (${rows}) SEMI JOIN ${DOUBLED} ON ${storedColumn(shape, KEY_COLUMN)} = key`,
      );
      await db.clear();
      slices.push(slice);
    }
  }
  if (slices.length === 0) return null;
  await pickWinners(db, shape);
  const removedRows = await countOf(db, 'FROM copies ANTI JOIN winners USING (pos)');
  return { shape, slices, removedRows, listed: await listRemovedRows(db, shape, slices, target) };
}

async function listRemovedRows(
  db: DuckDbSession,
  shape: TableShape,
  slices: FileSlice[],
  { hidesValues }: RemovalTarget,
): Promise<string[]> {
  const time = storedColumn(shape, '_hoodie_commit_time');
  const { ordering } = shape.ruleFor(false);
  const field = shape.table.config.orderingFields[0];
  const versionOf = (row: string): string =>
    ordering.length === 1 && !hidesValues
      ? `concat(${row}.${time}, ${text(` (${field} `)}, coalesce(CAST(${row}.ord AS VARCHAR), 'null'), ')')`
      : `${row}.${time}`;
  const rows = await db.run(
    TASK,
    `SELECT ${hidesValues ? `copies.${storedColumn(shape, '_hoodie_commit_seqno')}` : 'key'}, copies.grp, count(*)::INTEGER, ${versionOf('copies')}, ${versionOf('winners')}
     FROM copies JOIN winners USING (scope, key) WHERE copies.pos <> winners.pos
     GROUP BY ALL ORDER BY ALL LIMIT ${MAX_LISTED_ROWS}`,
  );
  return (rows as [string, number, number, string, string][]).map(([key, grp, count, gone, kept]) => {
    const { partition, fileId } = slices[grp]!;
    return (
      `Remove ${count === 1 ? 'the row' : `${count} rows`} ${hidesValues ? 'numbered' : 'of'} ${quoted(key)} that ${gone} wrote to ` +
      `${joinPath(partition, fileId)}, and keep that of ${kept}`
    );
  });
}
