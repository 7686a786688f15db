import { DamagedFileError, RefusedError, TableBusyError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { joinPath } from '@laketender/storage/storage';
import { replacedFileGroups } from '@laketender/table-format/file-group/build-file-groups';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, type FileGroup, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CompactionOperation, CompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { checkPlannable } from '@laketender/table-format/transaction/compaction-kind';
import type { PlanMaker } from '@laketender/table-format/transaction/plan';
import { overtakenWrite } from '@laketender/table-format/transaction/plan-time';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import type { Execution } from '../service/execution.ts';
import {
  metricsOf,
  plannerOf,
  planningFromListing,
  refuseLaterSchema,
  type Listed,
} from '../service/planning.ts';
import { chooseSlices } from './strategy.ts';

/** File times on S3 are whole seconds, and a local file is dated a little before it appears. */
const FILE_TIME_SLACK_MS = 1000;

export interface PendingPlan {
  instant: string;
  plannedBy: 'laketender' | 'writer';
  slices: FileSlice[];
}

/**
 * The slices that a pending plan folds. They are taken from storage, as a reader takes them, so that a log
 * which the plan overlooked cannot be lost.
 */
export async function slicesOfPlan(table: HudiTable, instant: Instant): Promise<PendingPlan> {
  const { operations, extraMetadata } = await table.timeline.compactionPlan(instant);
  const plannedBy = plannerOf(extraMetadata);
  await refuseEarlierWrite(table, instant, plannedBy);
  await refuseLaterSchema(table, instant);
  const groups = await listFileGroups(table, [...new Set(operations.map(({ partition }) => partition))]);
  const byKey = new Map(groups.map((group) => [fileGroupKey(group.partition, group.fileId), group]));
  const replaced = await replacedFileGroups(table.timeline);
  const slices = operations.flatMap((operation) => {
    const key = fileGroupKey(operation.partition, operation.fileId);
    if (replaced.has(key)) return [];
    const group = byKey.get(key);
    const slice = group?.slices.findLast(({ baseInstant }) => baseInstant < instant.time);
    assertInputsPresent(table, instant, operation, slice);
    if (
      group &&
      (group.pendingCompaction !== instant.time || group.slices.at(-1)?.baseInstant !== instant.time)
    ) {
      throw new RefusedError(
        `${table.storage.describe(key)}: another compaction has this file group as well as the plan ${instant.time}.`,
      );
    }
    return slice ? [slice] : [];
  });
  return { instant: instant.time, plannedBy, slices };
}

/**
 * Returns the newest slices that have logs, except those that a pending service has claimed. With
 * `afterPlans`, it returns the backlog that will be left once the pending compactions have run.
 */
export async function backlogOf(
  table: HudiTable,
  groups: FileGroup[],
  afterPlans: boolean,
): Promise<FileSlice[]> {
  const claimed = new Set<string>();
  for (const instant of table.timeline.pendingWrites) {
    if (afterPlans && instant.action === 'compaction') continue;
    for (const key of (await groupsClaimedBy(table, instant)) ?? []) claimed.add(key);
  }
  return groups
    .filter(({ partition, fileId }) => !claimed.has(fileGroupKey(partition, fileId)))
    .flatMap(({ slices }) => slices.slice(-1))
    .filter(({ logFiles }) => logFiles.length > 0);
}

/**
 * Returns what makes a plan for the backlog under the lock. `isFit` can leave out slices that the engine could
 * not compact safely.
 */
export function backlogPlanner(
  execution: Execution,
  settings: SettingsOf<'compaction'>,
  isFit: (slice: FileSlice) => boolean,
  earlier?: Listed,
): Promise<PlanMaker<CompactionPlan>> {
  const makePlan = async (table: HudiTable, groups: FileGroup[]): Promise<CompactionPlan | null> => {
    const chosen = chooseSlices((await backlogOf(table, groups, false)).filter(isFit), settings);
    if (chosen.length === 0) return null;
    await checkSafeToPlan(table, execution.writerProfile);
    return planFor(chosen);
  };
  return planningFromListing(execution.table, makePlan, earlier);
}

export function planFor(slices: FileSlice[]): CompactionPlan {
  return {
    extraMetadata: { [PLANNER_KEY]: 'native' },
    operations: slices.map((slice) => ({
      partition: slice.partition,
      fileId: slice.fileId,
      baseInstant: slice.baseInstant,
      baseFile: slice.baseFile?.name ?? null,
      logFiles: slice.logFiles.map(({ name }) => name),
      metrics: metricsOf([slice]),
    })),
  };
}

/** Refuses to plan where that would lose a pending write's rows, or make a live writer fail. */
export async function checkSafeToPlan(
  table: HudiTable,
  writerProfile: Execution['writerProfile'],
): Promise<void> {
  checkPlannable(table);
  const write = table.config.features.concurrency.writeSurvivesLaterPlan
    ? undefined
    : await overtakenWrite(table);
  if (!write || (await writerProfile()).nonBlocking) return;
  throw new TableBusyError(
    `${table.storage.location}: the write ${write.time} is in flight, and a new plan would make it fail. ` +
      'Try again once it has ended.',
  );
}

/**
 * Refuses to run a plan while an earlier write is pending. On a timeline without completion times, a write
 * that has not seen the plan still adds to the slice that the plan folds. Laketender's plans are dated a
 * little early, so for them only the modification times of the instant files show which came first.
 */
async function refuseEarlierWrite(
  { config, timeline, storage }: HudiTable,
  plan: Instant,
  plannedBy: PendingPlan['plannedBy'],
): Promise<void> {
  if (config.features.logs.slicedByCompletionTime) return;
  const requestedAt = async (instant: Instant): Promise<number> =>
    (await storage.stat(timeline.pathOf(instant, 'requested')))?.modifiedMs ?? NaN;
  for (const write of timeline.pendingWrites.filter(({ action }) => action === 'deltacommit')) {
    const isEarlier =
      write.time < plan.time ||
      (plannedBy === 'laketender' &&
        (await requestedAt(write)) <= (await requestedAt(plan)) + FILE_TIME_SLACK_MS);
    if (!isEarlier) continue;
    throw new TableBusyError(
      `${storage.location}: the write ${write.time} began before the compaction plan ${plan.time} and is still ` +
        `pending. On table version ${config.version}, running the plan could lose its rows. Let it finish, or roll it back.`,
    );
  }
}

function assertInputsPresent(
  { storage, timeline }: HudiTable,
  plan: Instant,
  { partition, baseFile, logFiles }: CompactionOperation,
  slice: FileSlice | undefined,
): void {
  const present = new Set([slice?.baseFile?.name, ...(slice?.logFiles ?? []).map(({ name }) => name)]);
  // A plan can name the files of a write that was rolled back afterwards.
  const missing = [baseFile ?? '', ...logFiles].find((name) => {
    const log = parseLogFileName(name);
    const file = log ?? parseBaseFileName(name);
    return file && !log?.isCdc && !present.has(name) && timeline.isCommitted(file.instant);
  });
  if (missing === undefined) return;
  const cause = `the compaction plan ${plan.time} needs it, but it is missing from its file slice`;
  throw new DamagedFileError(storage.describe(joinPath(partition, missing)), cause);
}
