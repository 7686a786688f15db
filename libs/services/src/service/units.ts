import type { Sharing } from '@laketender/contracts/receipts';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { RewriteSite } from '@laketender/engine/rewrite/site';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { workOf } from './batches.ts';
import type { ClaimedPlan } from './execution.ts';
import { shareUnits } from './share-units.ts';
import { UNIT_KINDS, type ResultOf, type RewriteService, type UnitOf } from './unit-kinds.ts';

/** A claimed plan, split into units. */
export interface Work<S extends RewriteService> {
  shape: TableShape;
  units: UnitOf<S>[];
  /** How many processes can work on the units at once. */
  slots: number;
}

/** Returns the slots of the job's pool, or 1 if these slices are best rewritten in this process alone. */
export async function slotsFor({ pool }: ClaimedPlan, slices: FileSlice[]): Promise<number> {
  if (!pool || workOf(slices) < pool.shareAboveBytes) return 1;
  const { workers, slots } = await pool.capacity();
  return workers > 1 ? slots : 1;
}

/** Has the units' files written, verified and published, here or on the job's pool. It commits nothing. */
export async function runUnits<S extends RewriteService>(
  claimed: ClaimedPlan,
  service: S,
  { shape, units, slots }: Work<S>,
): Promise<{ results: ResultOf<S>[]; sharing?: Sharing }> {
  const { pool, onProgress } = claimed;
  const kind = UNIT_KINDS[service];
  const site = ownSiteOf(claimed, shape);
  const count = units.reduce((sum, unit) => sum + kind.stepsOf(unit), 0);
  let done = 0;
  const onVerified = (step: string): void => onProgress(`Verified ${++done} of ${count}: ${step}`);
  if (pool && slots > 1 && units.length > 1)
    return shareUnits(claimed, pool, { service, units, site, slots, onVerified });
  return { results: [await kind.run(site, units, onVerified)] };
}

/** The site at which this process runs the units of a plan that it has claimed. */
function ownSiteOf({ attempt, session, memoryBytes, signal }: ClaimedPlan, shape: TableShape): RewriteSite {
  return {
    shape,
    clock: session.clock,
    instantTime: attempt.instantTime,
    publisher: attempt,
    memoryBytes,
    signal,
  };
}

type FileGroupId = Pick<FileSlice, 'partition' | 'fileId'>;

/** Throws unless the units' results cover each planned file group exactly once. Otherwise a commit would lose or double rows. */
export function assertEachRewrittenOnce(
  { table, instant }: ClaimedPlan,
  planned: FileGroupId[],
  rewritten: FileGroupId[],
): void {
  const listOf = (groups: FileGroupId[]): string =>
    JSON.stringify(groups.map(({ partition, fileId }) => fileGroupKey(partition, fileId)).sort());
  if (listOf(planned) === listOf(rewritten)) return;
  throw new VerificationError(
    `${table.storage.location}: the results for ${instant.time} do not cover each of its file groups once, so nothing was committed.`,
  );
}
