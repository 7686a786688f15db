import { newSelection } from '../base-file/move-pages.ts';
import { SLICE_SHIFT } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { MergeInputs } from '../merge/inputs.ts';
import { describeBatch, type MergedBatch } from '../merge/merge-batch.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import type { SourceGroup } from '../pages/sources.ts';
import { groupsOfInput, movesPages } from './page-sources.ts';

/** The result of a slice's merge, as numbers of the rows of its base file and then of the staged log. */
export interface SelectedRows {
  sources: SourceGroup[];
  /** The base rows that stay, and then the log's rows, each in their order. */
  selection: Int32Array;
  inserts: number;
  updates: number;
}

const SLICE_SPAN = 2 ** SLICE_SHIFT;

/**
 * Returns each slice's rows, or null if any of them needs its values decoded. `baseGroups` are those of the only
 * slice, if its merge has read a narrow copy of the base file.
 */
export async function selectRows(
  db: DuckDbSession,
  shape: TableShape,
  batch: PreparedSlice[],
  { winners, inputs }: MergedBatch,
  baseGroups?: SourceGroup[],
): Promise<SelectedRows[] | null> {
  if (!winners || !inputs || !movesPages(shape)) return null;
  const log = await logGroupsOf(shape, inputs, `A log file of ${describeBatch(shape, batch)}`);
  if (!log) return null;
  const bases: SourceGroup[][] = [];
  for (const [i, { base }] of batch.entries()) {
    const file = base && {
      path: inputs.baseFiles[i]!,
      name: shape.table.storage.describe(base.path),
      fields: base.fields,
    };
    const groups = baseGroups ?? (file ? await groupsOfInput(shape, file, base.projection) : []);
    if (!groups) return null;
    bases.push(groups);
  }

  const events = await db.integers(
    `merge the log files of ${describeBatch(shape, batch)}`,
    `SELECT (pos >> ${SLICE_SHIFT})::INTEGER, CASE WHEN has_row THEN pos % ${SLICE_SPAN} ELSE -1 END::INTEGER,
       coalesce(replaced % ${SLICE_SPAN}, -1)::INTEGER FROM (${winners})`,
  );
  return bases.map((base, slice) => {
    const isReplaced = new Uint8Array(base.reduce((sum, { rows }) => sum + rows, 0));
    const staged = stagedRowsOf(inputs, slice);
    const taken = new Int32Array(events[0]!.length);
    const counts = { inserts: 0, updates: 0 };
    applyWinners(events, slice, { isReplaced, staged, taken }, counts);
    const logRows = taken.subarray(0, counts.inserts + counts.updates).sort();
    const selection = newSelection(isReplaced.length + logRows.length);
    const kept = listKeptRows(isReplaced, selection);
    selection.set(logRows, kept);
    return { sources: [...base, ...log], selection: selection.subarray(0, kept + logRows.length), ...counts };
  });
}

/** Marks the base rows that a slice's winners replace, and lists the winners' own rows in `taken`. */
function applyWinners(
  [slices, positions, replaced]: Int32Array[],
  slice: number,
  { isReplaced, staged, taken }: { isReplaced: Uint8Array; staged: Int32Array; taken: Int32Array },
  counts: Pick<SelectedRows, 'inserts' | 'updates'>,
): void {
  for (let i = 0; i < slices!.length; i++) {
    if (slices![i] !== slice) continue;
    if (replaced![i]! >= 0) isReplaced[replaced![i]!] = 1;
    if (positions![i]! < 0) continue;
    taken[counts.inserts + counts.updates] = isReplaced.length + staged[positions![i]!]!;
    if (replaced![i]! < 0) counts.inserts++;
    else counts.updates++;
  }
}

function listKeptRows(isReplaced: Uint8Array, rows: Int32Array): number {
  let kept = 0;
  for (let row = 0; row < isReplaced.length; row++) {
    rows[kept] = row;
    kept += 1 - isReplaced[row]!;
  }
  return kept;
}

async function logGroupsOf(
  shape: TableShape,
  { staged, projections }: MergeInputs,
  name: string,
): Promise<SourceGroup[] | null> {
  const all: SourceGroup[] = [];
  for (const [group, { files }] of staged.groups) {
    for (const path of files) {
      const groups = await groupsOfInput(
        shape,
        { path, name, fields: group.fields },
        projections.get(group)!,
      );
      if (!groups) return null;
      all.push(...groups);
    }
  }
  return all;
}

/** For each position in a slice's log that holds a row, its number among the rows of all staged files. */
function stagedRowsOf({ staged }: MergeInputs, slice: number): Int32Array {
  const rows = new Int32Array(staged.eventsOfSlices[slice]!);
  let row = 0;
  for (const { start, end } of [...staged.groups.values()].flatMap(({ blocks }) => blocks)) {
    if (Math.floor(start / SLICE_SPAN) === slice) {
      for (let i = 0, first = start % SLICE_SPAN; i < end - start; i++) rows[first + i] = row + i;
    }
    row += end - start;
  }
  return rows;
}
