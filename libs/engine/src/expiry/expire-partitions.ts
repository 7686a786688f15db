import * as format from '@laketender/table-format';
import type { Attempt, FileSlice, HudiTable } from '@laketender/table-format';
import { byPartition } from '../base-file/published-file.ts';
import { onWorkbenches } from '../duckdb/workshop.ts';
import { mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import { recordedSchemaOf, refuseCustomMerge, shapeOfPlan } from '../merge/table-shape.ts';
import { refuseOutsideLocations } from '../service/declared-index.ts';
import { attemptPlan, executionOn, withdrawEarlierPlan, type Execution } from '../service/execution.ts';
import { checkKeysAreStored, keysOf } from '../service/keys.ts';
import type { ExpirySettings, RunOptions } from '../service/options.ts';
import { assertNoConflict, ConflictError, pendingReaches } from '../service/other-writes.ts';
import {
  footprintOf,
  totalOf,
  type Footprint,
  type Outcome,
  type ServicePlan,
  type ServiceReceipt,
} from '../service/outcome.ts';
import { PLANNER_KEY, scheduleFromListing } from '../service/planning.ts';
import { checkPartitionsExist } from '../service/selection.ts';
import { oldPartitions, type OldPartition } from './old-partitions.ts';

export interface ExpiredPartition extends Footprint {
  partition: string;
  lastWrite: string;
}

export interface ExpirySummary extends ServicePlan {
  partitions: ExpiredPartition[];
}

/** The partitions' rows are gone for readers. Their files stay until they are cleaned. */
export interface ExpiryReceipt extends ServiceReceipt {
  service: 'expiry';
  engine: 'native';
  instant: string;
  partitions: ExpiredPartition[];
}

export type ExpiryOutcome = Outcome<ExpirySummary, ExpiryReceipt>;

/** Drops the partitions that nothing has written to for so long, with one `replacecommit`. */
export async function expirePartitions(
  location: string,
  options: RunOptions & ExpirySettings,
): Promise<ExpiryOutcome> {
  const table = await format.openTable(location, options);
  await checkExpirable(table, options);
  const execution = await executionOn(table, options);
  const groups = await format.listFileGroups(table);
  checkPartitionsExist(table, groups, options.partitions);
  const kind = format.partitionDropKind(table.timeline.layout);
  const unfinished = await unfinishedExpiries(table);
  let chosen = await oldPartitions(table, groups, options, execution.session, unfinished[0]);
  if (options.dryRun)
    return { status: 'dry-run', plans: chosen.length > 0 ? [summaryOf(null, chosen)] : [], receipts: [] };

  // What is old is decided anew, so a dead attempt is taken back rather than finished.
  for (const time of unfinished) {
    const begun = await execution.session.begin(kind, time);
    if (begun.kind === 'started') await begun.attempt.abort();
    await withdrawEarlierPlan(execution, kind, time);
  }
  let read = table;
  const time = await scheduleFromListing(execution, kind, async (fresh, listed) => {
    [read, chosen] = [fresh, await oldPartitions(fresh, listed, options, execution.session)];
    return chosen.length > 0 ? { [PLANNER_KEY]: 'native' } : null;
  });
  const receipt =
    time &&
    (await attemptPlan(execution, kind, time, (attempt) =>
      drop(attempt, chosen, { ...execution, table: read }),
    ));
  if (!receipt) return { status: 'nothing-to-do', plans: [], receipts: [] };
  return {
    status: 'done',
    plans: [summaryOf(time, chosen)],
    receipts: [{ ...receipt, rolledBackAttempt: unfinished.length > 0 }],
  };
}

async function checkExpirable(table: HudiTable, options: RunOptions & ExpirySettings): Promise<void> {
  const refuse = (cause: string): never => {
    throw new format.RefusedError(`${table.storage.location}: ${cause}`);
  };
  if (!(options.olderThanDays > 0)) refuse('the age of an expired partition must be above zero.');
  if ((await table.storage.listNames('')).some((name) => name.startsWith('.hoodie_partition_metadata'))) {
    refuse('the table has no partitions, and expiry would drop all of it.');
  }
  const secondary = table.config.metadataPartitions.find((name) => name.startsWith('secondary_index_'));
  if (secondary) refuse(`as in Hudi, partitions cannot be dropped under a secondary index (${secondary}).`);
  await refuseOutsideLocations(table, options);
  checkKeysAreStored(table);
  if (format.hasRecordIndex(table)) refuseCustomMerge(table);
}

async function unfinishedExpiries(table: HudiTable): Promise<string[]> {
  const times: string[] = [];
  for (const instant of table.timeline.pendingWrites) {
    const request = await format.readReplaceRequest(table, instant);
    if (request?.operationType === format.DELETE_PARTITION && PLANNER_KEY in request.extraMetadata)
      times.push(instant.time);
  }
  return times;
}

async function drop(
  attempt: Attempt,
  chosen: OldPartition[],
  execution: Execution,
): Promise<Pick<ExpiryReceipt, 'service' | 'plannedBy' | 'verified' | 'before' | 'after' | 'partitions'>> {
  const { table, session } = execution;
  const time = attempt.instantTime;
  const slices = chosen.flatMap((old) => old.slices);
  const names = chosen.map(({ partition }) => partition);
  await attempt.commit({
    files: [],
    metadata: {
      partitionToWriteStats: {},
      partitionToReplaceFileIds: byPartition(
        slices,
        ({ partition }) => partition,
        ({ fileId }) => fileId,
      ),
      compacted: false,
      operationType: format.DELETE_PARTITION,
      extraMetadata: await recordedSchemaOf(table, await format.resolveSchema(table, slices)),
    },
    movedKeys: await removedKeys(slices, time, execution),
    async prepare(hold) {
      // Unlike a clustering's plan, ours tells a writer nothing, so one that may yet come here must end first.
      await pendingReaches(hold.table, session.hasWriters, time).catch((error: unknown) => {
        throw error instanceof format.RefusedError ? new ConflictError(error.message) : error;
      });
      await assertNoConflict(hold.table, table, time, (reach) =>
        names.some((name) => reach.touchesPartition(name)),
      );
    },
  });
  const replaced = await format.replacedFileGroups((await format.reloadTable(table)).timeline);
  const { partitions, files, bytes } = summaryOf(time, chosen);
  return {
    service: 'expiry',
    plannedBy: 'laketender',
    verified: slices.every(({ partition, fileId }) => replaced.has(format.fileGroupKey(partition, fileId))),
    before: { files, bytes },
    after: { files: 0, bytes: 0 },
    partitions,
  };
}

async function removedKeys(
  slices: FileSlice[],
  time: string,
  execution: Execution,
): Promise<format.ServiceResult['movedKeys']> {
  const recordIndex = await format.RecordIndexChanges.open(execution.table, time, execution.session.clock);
  if (!recordIndex) return null;
  const shape = await shapeOfPlan(execution.table, slices);
  await onWorkbenches(slices, execution, async (bench, slice) => {
    const { rows } = await mergeSlice(bench, shape, await prepareSlice(shape, slice));
    for await (const keys of keysOf(bench, shape, rows)) recordIndex.remove(keys, slice.partition);
  });
  return recordIndex.finish();
}

function summaryOf(instant: string | null, chosen: OldPartition[]): ExpirySummary {
  const partitions = chosen.map(({ partition, lastWrite, slices }) => ({
    partition,
    lastWrite,
    ...totalOf(slices.map(footprintOf)),
  }));
  return { instant, ...totalOf(partitions), partitions };
}
