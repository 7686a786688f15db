import { mapConcurrent } from '@laketender/common/concurrency';
import { RefusedError } from '@laketender/common/errors';
import { shareMemory } from '@laketender/engine/duckdb/memory';
import { prepareSlice, SLICE_CONCURRENCY } from '@laketender/engine/merge/prepare-slice';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import {
  checkDeclaredIndex,
  hasBuckets,
  refuseOutsideLocations,
} from '@laketender/engine/run/declared-index';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { ClusteringSettings, RunOptions } from '@laketender/engine/run/options';
import { sortOrderOf } from '@laketender/engine/sort/sort-order';
import { openStorage } from '@laketender/storage/open-storage';
import { latestSliceOf, type FileGroup } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { loadTable, openTable, reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { pendingPlaceholders } from '@laketender/table-format/transaction/clustering-placeholder';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import { checkKeysAreStored } from '../service/keys.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { discardUnfinished } from '../service/replacement.ts';
import { checkPartitionsExist } from '../service/selection.ts';
import { clusterUnclaimed } from './cluster-unclaimed.ts';
import { withEarlierSorts } from './earlier-sorts.ts';
import { executePlan, orderOfPlan } from './execute-plan.ts';
import { groupsOfPlan, pendingClusterings } from './pending-plan.ts';
import { BUCKETS, Planner, type Choice, type SliceGroup } from './plan.ts';
import type { ClusteringReceipt, ClusteringSummary } from './receipt.ts';
import { runPendingClusterings } from './run-pending.ts';

export type ClusteringOptions = RunOptions & ClusteringSettings;
export type ClusteringOutcome = Outcome<ClusteringSummary | ServicePlan, ClusteringReceipt | SparkReceipt>;
type NativeOutcome = Outcome<ClusteringSummary, ClusteringReceipt>;

/** Runs a table's pending clustering plans, then clusters what else needs it. */
export async function clusterTable(location: string, options: ClusteringOptions): Promise<ClusteringOutcome> {
  // These checks apply to both engines.
  const table = await loadTable(openStorage(location), options);
  await refuseOutsideLocations(table, options);
  if (options.layout === 'zorder' && !options.sortBy?.length && !options.pendingOnly) {
    throw new RefusedError('A Z-order needs the columns to sort by.');
  }
  return onEngine(location, { service: 'clustering', options }, (changes) =>
    clusterNatively(location, { ...options, ...changes }),
  );
}

/** First removes the placeholders that dead runs left. Each is reported as a plan without file groups. */
async function clusterNatively(location: string, options: ClusteringOptions): Promise<NativeOutcome> {
  const table = await openTable(location, options);
  const execution = await executionOn(table, options);
  shareMemory(execution.memoryBytes, 1);
  const unfinished = await pendingPlaceholders(table);
  if (unfinished.length === 0) return clusterGroups(table, execution, options);

  if (!options.dryRun) await discardUnfinished(execution, CLUSTERING, unfinished);
  const { status, plans, receipts, reason } = await clusterGroups(
    await reloadTable(table),
    execution,
    options,
  );
  const nothing = { files: 0, bytes: 0, partitions: [], fileGroups: 0, outputs: 0 };
  const notes = unfinished.map((time) =>
    options.dryRun
      ? `The clustering ${time} is unfinished, and would be removed once its run is dead.`
      : `The clustering ${time} of an earlier run is no longer pending.`,
  );
  return {
    status: options.dryRun ? 'dry-run' : status,
    plans: [...unfinished.map((instant) => ({ instant, ...nothing })), ...plans],
    receipts: receipts.map((each) =>
      each.plannedBy === 'laketender' ? { ...each, rolledBackAttempt: true } : each,
    ),
    reason: [...notes, reason ?? []].flat().join(' '),
  };
}

async function clusterGroups(
  table: HudiTable,
  execution: Execution,
  options: ClusteringOptions,
): Promise<NativeOutcome> {
  const fileGroups = await listFileGroups(table);
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, fileGroups);
  checkPartitionsExist(table, fileGroups, options.partitions);
  const latest = fileGroups.flatMap((group) => latestSliceOf(group) ?? []);
  const shape = await shapeOf(table, latest);
  if (await hasBuckets(table, fileGroups)) return outcomeOf([], [BUCKETS]);
  if (!shape) return outcomeOf([], []);
  shape.committed.assertNoGroupLost(latest);
  checkKeysAreStored(table);

  const planner = new Planner(
    options,
    await withEarlierSorts(table, sortOrderOf(shape, options.sortBy ?? [], options.layout ?? 'linear')),
    execution.session.clock,
  );
  const { plans, choice } = await stageWork(shape, fileGroups, planner, execution, options);
  const { notes } = choice;
  if (options.dryRun) return { ...outcomeOf([], notes), status: 'dry-run', plans };

  const receipts: ClusteringReceipt[] = [];
  await runPendingClusterings(execution, receipts, (pending) => executePlan(pending, execution, options));
  if (choice.groups.length === 0) return outcomeOf(receipts, notes);

  const partitions = [...new Set(choice.groups.map(({ partition }) => partition))];
  const writers = await writerProfileOf(table, options);
  const own = await clusterUnclaimed(execution, planner, partitions, writers);
  return own.kind === 'committed'
    ? outcomeOf([...receipts, own.receipt], notes)
    : outcomeOf(receipts, [own.reason, ...notes]);
}

/**
 * Works out what a run would do now, and makes every refusal that is possible in advance. It writes nothing.
 */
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
    const { sortBy, layout } = orderOfPlan(pending.plan, options);
    sortOrderOf(shape, sortBy, layout);
    work.set(pending.instant.time, await groupsOfPlan(table, pending));
  }
  const choice = options.pendingOnly ? { groups: [], notes: [] } : await planner.choose(table, fileGroups);
  if (choice.groups.length > 0) work.set(null, choice.groups);

  const slices = [...work.values()].flat().flatMap((group) => group.slices);
  await mapConcurrent(SLICE_CONCURRENCY, slices, (slice) => prepareSlice(shape, slice));
  const plans = [...work].map(([instant, groups]) => ({
    instant,
    ...totalOf(groups.flatMap((group) => group.slices.map(totalsOfSlice))),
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
