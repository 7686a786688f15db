import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { sortOrderOf } from '@laketender/engine/sort/sort-order';
import type { FileGroup, FileSlice } from '@laketender/table-format/file-group/file-slice';
import { resolveClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import type { ServiceKind } from '@laketender/table-format/transaction/service-kind';
import { hasBuckets } from '@laketender/table-format/writers/writer-signs';
import { groupsOfPlan, pendingClusterings } from '../clustering/pending-plan.ts';
import { BUCKETS, Planner, type SliceGroup } from '../clustering/plan.ts';
import { backlogOf, planFor, slicesOfPlan } from '../compaction/plan.ts';
import { chooseSlices } from '../compaction/strategy.ts';
import { withinBytes } from '../service/selection.ts';
import type { TrialOptions } from './report.ts';

/** The plan that both engines are to run. */
export interface TrialPlan {
  kind: ServiceKind;
  /** The time of the table's pending plan that this plan copies, in whole or in part. Null for a new plan. */
  pending: string | null;
  slices: FileSlice[];
  /** Encodes the plan for one copy of the table, since a clustering plan holds that table's paths. */
  encodeFor(copy: HudiTable): Buffer;
}

/**
 * Returns the oldest pending plan, or else the one that a run would make, or the reason if there is neither.
 */
export function trialPlanOf(
  shape: TableShape,
  groups: FileGroup[],
  options: TrialOptions,
): Promise<TrialPlan | string> {
  const bounded = { ...options, maxBytes: options.maxBytes ?? SERVICE_DEFAULTS.trialBytes };
  return (options.of === 'clustering' ? clusteringOf : compactionOf)(shape, groups, bounded);
}

async function compactionOf(
  { table }: TableShape,
  groups: FileGroup[],
  options: TrialOptions,
): Promise<TrialPlan | string> {
  const [instant] = table.timeline.pendingCompactions;
  const backlog = instant
    ? (await slicesOfPlan(table, instant)).slices
    : await backlogOf(table, groups, false);
  const slices = chooseSlices(backlog, options);
  if (slices.length === 0) return 'No file group has logs to compact.';
  const encodeFor = (copy: HudiTable): Buffer => COMPACTION.encodePlan(planFor(slices), copy);
  return { kind: COMPACTION, pending: instant?.time ?? null, slices, encodeFor };
}

async function clusteringOf(
  shape: TableShape,
  groups: FileGroup[],
  options: TrialOptions,
): Promise<TrialPlan | string> {
  const { table } = shape;
  if (await hasBuckets(table, groups)) return BUCKETS;
  const [pending] = await pendingClusterings(table);
  const order = sortOrderOf(shape, pending?.plan.sortBy ?? options.sortBy ?? [], options.layout ?? 'linear');
  const planner = new Planner(options, order, await resolveClock(table));
  const all = pending ? await groupsOfPlan(table, pending) : (await planner.choose(table, groups)).groups;
  const bytesOf = (group: SliceGroup): number => totalOf(group.slices.map(totalsOfSlice)).bytes;
  const chosen = withinBytes(all, bytesOf, options.maxBytes);
  if (chosen.length === 0) return 'No file group needs clustering.';
  return {
    kind: CLUSTERING,
    pending: pending?.instant.time ?? null,
    slices: chosen.flatMap(({ slices }) => slices),
    encodeFor: (copy) => CLUSTERING.encodePlan(planner.planFor(chosen), copy),
  };
}
