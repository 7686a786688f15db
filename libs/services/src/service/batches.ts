import { MIB } from '@laketender/contracts/services/defaults';
import { totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';

/** A file group takes about as long to open, verify and publish as this many bytes take to rewrite. */
const FILE_GROUP_BYTES = MIB;
/** This bounds what a dead worker costs, and how long a queued job waits for a slot that a batch has. */
const MAX_BATCH_BYTES = 512 * MIB;

/** Estimates the work of rewriting these slices, in bytes. */
export function workOf(slices: FileSlice[]): number {
  return slices.reduce((sum, slice) => sum + totalsOfSlice(slice).bytes + FILE_GROUP_BYTES, 0);
}

/**
 * Splits units into batches for `slots` processes, each of which runs `sessions` units at once. This is guided
 * self-scheduling: a batch takes half of one slot's share of what is left. So there are few batches, and the last
 * ones are small enough for all slots to end together.
 */
export function batchesOf<Unit extends { slices: FileSlice[] }>(
  units: Unit[],
  slots: number,
  sessions: number,
): Unit[][] {
  const largestFirst = units
    .map((unit) => ({ unit, work: workOf(unit.slices) }))
    .sort((a, b) => b.work - a.work);
  const atOnce = Math.min(sessions, Math.ceil(units.length / slots));
  const batches: Unit[][] = [];
  let left = largestFirst.reduce((sum, { work }) => sum + work, 0);
  let room = 0;
  for (const { unit, work } of largestFirst) {
    const batch = batches.at(-1);
    if (batch && (batch.length % atOnce !== 0 || work * atOnce <= room)) batch.push(unit);
    else {
      batches.push([unit]);
      room = Math.min(MAX_BATCH_BYTES, left / (2 * slots));
    }
    room -= work;
    left -= work;
  }
  return batches;
}
