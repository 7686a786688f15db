import * as format from '@laketender/table-format';
import type { FileGroup } from '@laketender/table-format';
import { shareMemory } from '../duckdb/memory.ts';
import { onEngine, type SparkReceipt } from '../engines/on-engine.ts';
import { prepareSlice, SLICES_AT_ONCE } from '../merge/prepare-slice.ts';
import { shapeOf, type TableShape } from '../merge/table-shape.ts';
import { checkDeclaredIndex, hasBuckets, refuseOutsideLocations } from '../service/declared-index.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import { checkKeysAreStored } from '../service/keys.ts';
import type { ClusteringSettings, RunOptions } from '../service/options.ts';
import { footprintOf, totalOf, type Outcome, type ServicePlan } from '../service/outcome.ts';
import { scheduleFromListing } from '../service/planning.ts';
import { checkPartitionsExist } from '../service/selection.ts';
import { withEarlierSorts } from './earlier-sorts.ts';
import { executePlan, layoutOf } from './execute-plan.ts';
import { groupsOfPlan, pendingClusterings } from './pending-plan.ts';
import { BUCKETS, chooseUnlessBusy, Planner, type Choice, type SliceGroup } from './plan.ts';
import type { ClusteringReceipt, ClusteringSummary } from './receipt.ts';
import { runPendingClusterings } from './run-pending.ts';
import { sortOrderOf } from './sort-order.ts';

export type ClusteringOptions = RunOptions & ClusteringSettings;
export type ClusteringOutcome = Outcome<ClusteringSummary | ServicePlan, ClusteringReceipt | SparkReceipt>;
type NativeOutcome = Outcome<ClusteringSummary, ClusteringReceipt>;

/** Runs a table's pending clustering plans, then makes and runs one of its own. */
export async function clusterTable(location: string, options: ClusteringOptions): Promise<ClusteringOutcome> {
  // These hold for both engines.
  const table = await format.loadTable(format.openStorage(location), options);
  await refuseOutsideLocations(table, options);
  if (options.layout === 'zorder' && !options.sortBy?.length && !options.pendingOnly) {
    throw new format.RefusedError('A Z-order needs the columns to sort by.');
  }
  return onEngine(location, { service: 'clustering', options }, (changes) =>
    clusterNatively(location, { ...options, ...changes }),
  );
}

async function clusterNatively(location: string, options: ClusteringOptions): Promise<NativeOutcome> {
  const table = await format.openTable(location, options);
  const execution = await executionOn(table, options);
  shareMemory(execution.memoryBytes, 1);
  const fileGroups = await format.listFileGroups(table);
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, fileGroups);
  checkPartitionsExist(table, fileGroups, options.partitions);
  const latest = fileGroups.flatMap((group) => format.latestSliceOf(group) ?? []);
  const shape = await shapeOf(table, latest);
  if (await hasBuckets(table, fileGroups)) return outcomeOf([], [BUCKETS]);
  if (!shape) return outcomeOf([], []);
  shape.committed.assertNoGroupLost(latest);
  checkKeysAreStored(table);

  const planner = new Planner(
    options,
    await withEarlierSorts(table, sortOrderOf(shape, options.sortBy ?? [], options.layout ?? 'linear')),
    execution.session,
  );
  const { plans, choice } = await stageWork(shape, fileGroups, planner, execution, options);
  if (options.dryRun) return { ...outcomeOf([], choice.notes), status: 'dry-run', plans };

  const receipts: ClusteringReceipt[] = [];
  const runPending = (): Promise<void> =>
    runPendingClusterings(execution, receipts, (pending) => executePlan(pending, execution, options));
  await runPending();
  if (choice.groups.length === 0) return outcomeOf(receipts, choice.notes);
  try {
    await scheduleFromListing(execution, format.CLUSTERING, async (fresh, groups) => {
      Object.assign(choice, await planner.choose(fresh, groups));
      return choice.groups.length > 0 ? planner.planFor(choice.groups) : null;
    });
  } catch (error) {
    // A write began meanwhile. Once we have committed something, that is no refusal.
    if (error instanceof format.RefusedError && receipts.length > 0)
      return outcomeOf(receipts, [error.message]);
    throw error;
  }
  await runPending();
  return outcomeOf(receipts, choice.notes);
}

/** What a run would do now. Whatever we can refuse in advance is refused here, and nothing is written. */
async function stageWork(
  shape: TableShape,
  fileGroups: FileGroup[],
  planner: Planner,
  execution: Execution,
  options: ClusteringOptions,
): Promise<{ plans: ClusteringSummary[]; choice: Choice }> {
  const { table } = shape;
  const work = new Map<string | null, SliceGroup[]>();
  for (const pending of await pendingClusterings(table)) {
    sortOrderOf(shape, pending.plan.sortBy, layoutOf(pending.plan, options));
    work.set(pending.instant.time, await groupsOfPlan(table, pending));
  }
  const choice = options.pendingOnly
    ? { groups: [], notes: [] }
    : await chooseUnlessBusy(planner, table, fileGroups, work.size > 0);
  if (choice.groups.length > 0) work.set(null, choice.groups);

  const slices = [...work.values()].flat().flatMap((group) => group.slices);
  await format.inLanes(SLICES_AT_ONCE, slices, (slice) => prepareSlice(shape, slice));
  const plans = [...work].map(([instant, groups]) => ({
    instant,
    ...totalOf(groups.flatMap((group) => group.slices.map(footprintOf))),
    partitions: [...new Set(groups.map(({ partition }) => partition))],
    fileGroups: groups.reduce((sum, group) => sum + group.slices.length, 0),
    outputs: groups.reduce((sum, group) => sum + group.outputs, 0),
  }));
  return { plans, choice };
}

function outcomeOf(receipts: ClusteringReceipt[], notes: string[]): NativeOutcome {
  return {
    status: receipts.length > 0 ? 'done' : 'nothing-to-do',
    plans: receipts.map(({ instant, before, after, groups }) => ({
      instant,
      ...before,
      partitions: [...new Set(groups.map(({ partition }) => partition))],
      fileGroups: groups.reduce((sum, group) => sum + group.replacedFileIds.length, 0),
      outputs: after.files,
    })),
    receipts,
    ...(notes.length > 0 && { reason: notes.join(' ') }),
  };
}
