import { LaketenderError } from '@laketender/common/errors';
import { onDuckDbPool, type DuckDbPoolOptions } from '@laketender/engine/duckdb/pool';
import { mergeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { listTimeline } from '@laketender/table-format/timeline/timeline';
import type { DiagnosticContext } from '../doctor/diagnostic-context.ts';
import type { Fix } from '../doctor/violation.ts';
import {
  committedFilesOf,
  differingGroups,
  snapshotFilesOf,
  unexplainedGroups,
  unlessUnreadable,
  type SnapshotFiles,
} from './snapshot-files.ts';
import type { UndoJournal } from './undo-journal.ts';

/** The changes to the table's rows that a repair predicts before it runs. */
export interface RowPrediction {
  /** The snapshot expected after the repair. Null if the table cannot be read, so nothing can be compared. */
  expected: SnapshotFiles | null;
  /** One line for each file group whose rows change. */
  changes: string[];
  summary: string;
}

/** A repair changed rows that it had not predicted. */
class RepairError extends LaketenderError {}

const MAX_LISTED_GROUPS = 100;

export async function predictRows(
  context: DiagnosticContext,
  fixes: Fix[],
  options: DuckDbPoolOptions,
): Promise<RowPrediction> {
  const before = await snapshotFilesOf(context);
  const removed = new Set(fixes.flatMap(dataFilesRemovedBy));
  let expected = before;
  if (fixes.some(({ kind }) => kind === 'drop-metadata')) expected = await committedFilesOf(context);
  else if (removed.size > 0) expected = await snapshotFilesOf(context, removed);
  if (!before || !expected)
    return {
      expected,
      changes: [],
      summary: 'The table could not be read before the repair, so no rows are compared with that.',
    };

  const keys = differingGroups(before, expected);
  if (keys.length === 0) return { expected, changes: [], summary: 'No row changes.' };
  const from = await rowCountsOf(before, keys, options);
  const to = await rowCountsOf(expected, keys, options);
  const changes = keys
    .slice(0, MAX_LISTED_GROUPS)
    .map(
      (key, i) =>
        `Take the file group ${key.replace(/^\//, '')} from ${rowsIn([from[i]])} to ${rowsIn([to[i]])}`,
    );
  const groups = keys.length === 1 ? '1 file group goes' : `${keys.length} file groups go`;
  return {
    expected,
    changes,
    summary: `${groups} from ${rowsIn(from)} to ${rowsIn(to)}, and no other row changes.`,
  };
}

/**
 * Returns null if the table, as a fresh `context` reads it, is as predicted. Otherwise describes what
 * differs.
 */
export async function mismatchOf(
  { expected }: RowPrediction,
  context: DiagnosticContext,
): Promise<string | null> {
  if (!expected) return null;
  const found = await snapshotFilesOf(context);
  if (!found) return 'left the table unreadable';
  const [first, ...others] = await unexplainedGroups(expected, found);
  if (first === undefined) return null;
  return `changed rows that it had not named, in the file group ${first}${others.length > 0 ? ` and ${others.length} more` : ''}`;
}

/**
 * Undoes a repair under the lock, unless another process has written to the timeline since. Always throws,
 * and the error says whether the repair was undone.
 */
export async function undoRepair(
  { expected }: RowPrediction,
  mismatch: string,
  fenced: WritableStorage,
  journal: UndoJournal,
): Promise<never> {
  const { layout, instants } = expected!.table.timeline;
  const known = new Set(instants.flatMap(({ files }) => Object.values(files)));
  const foreign = (await listTimeline(fenced, layout.folder)).instants
    .flatMap(({ files }) => Object.values(files))
    .find((name) => !known.has(name) && !journal.hasAdded(joinPath(layout.folder, name)));
  if (foreign !== undefined) {
    throw new RepairError(
      `${fenced.location}: the repair ${mismatch}, and cannot be undone, since another process has written ${foreign} ` +
        `meanwhile. Stop the writers. ${journal.folder} holds a copy of each file that it removed.`,
    );
  }
  await journal.undo(fenced);
  throw new RepairError(
    `${fenced.location}: the repair ${mismatch}, so it was undone. The table is as it was.`,
  );
}

function dataFilesRemovedBy(fix: Fix): string[] {
  if (fix.kind === 'delete-replaced') return fix.names.map((name) => joinPath(fix.partition, name));
  return fix.kind === 'set-aside' && fix.partition !== undefined ? [fix.path] : [];
}

/** Counts the rows of each file group in `keys`. The count is null if the group's files cannot be merged. */
function rowCountsOf(
  { table, groups }: SnapshotFiles,
  keys: string[],
  options: DuckDbPoolOptions,
): Promise<(number | null)[]> {
  let shaping: ReturnType<typeof shapeOf> | undefined;
  return onDuckDbPool(keys, options, (db, key) =>
    unlessUnreadable(async () => {
      const slice = groups.get(key)?.slice;
      const shape = slice && (await (shaping ??= shapeOf(table, [slice])));
      if (!slice || !shape) return 0;
      const prepared = await prepareSlice(shape, slice);
      if (!prepared.log) return prepared.base?.rows ?? 0;
      const { rows } = await mergeSlice(db, shape, prepared);
      const [[count] = []] = await db.run('count rows', `SELECT count(*) FROM (${rows})`);
      return Number(count);
    }),
  );
}

function rowsIn(counts: (number | null | undefined)[]): string {
  if (counts.includes(null)) return 'rows that cannot be read';
  const total = counts.reduce<number>((sum, count) => sum + (count ?? 0), 0);
  return total === 1 ? '1 row' : `${total.toLocaleString('en')} rows`;
}
