import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { byPartition } from '@laketender/engine/base-file/published-file';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { mergeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import { recordedSchemaOf, refuseCustomMerge, shapeOfPlan } from '@laketender/engine/merge/table-shape';
import { keysOf } from '@laketender/engine/rewrite/record-keys';
import { refuseOutsideLocations } from '@laketender/engine/run/declared-index';
import { totalOf, totalsOfSlice, type FileTotals } from '@laketender/engine/run/file-totals';
import { assertNoConflict, type Overlaps } from '@laketender/engine/run/other-writes';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { replacedFileGroups } from '@laketender/table-format/file-group/build-file-groups';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { resolveSchema } from '@laketender/table-format/file-system-view/resolve-schema';
import { hasConsistentHashing } from '@laketender/table-format/instants/bucket-resize';
import { DELETE_PARTITION, readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { hasRecordIndex, RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { ServiceResult } from '@laketender/table-format/transaction/rewrite';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import { liveWrites } from '@laketender/table-format/transaction/writes-in-flight';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { refuseHeldService } from '../doctor/holds.ts';
import { executionOn, type AttemptResult, type Execution } from '../service/execution.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import {
  attemptReplacement,
  besideWriters,
  checkKeysAreStored,
  discardUnfinished,
} from '../service/replacement.ts';
import type { RunOptions } from '../service/run-options.ts';
import { checkPartitionsExist } from '../service/selection.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import { oldPartitions, type OldPartition } from './old-partitions.ts';
import { partitionDropKind } from './partition-drop-kind.ts';

export interface ExpiredPartition extends FileTotals {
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

type ExpiryOptions = RunOptions & SettingsOf<'expiry'>;
type ExpiryOutcome = Outcome<ExpirySummary, ExpiryReceipt>;

/** Drops the partitions that are older than `olderThanDays`, with one `replacecommit`. */
export async function runExpiry(handle: TableHandle, options: ExpiryOptions): Promise<ExpiryOutcome> {
  const opened = await openTableOf(handle);
  await checkExpirable(opened, handle, options);
  const execution = await executionOn(opened, handle, options);
  const kind = partitionDropKind(opened.timeline.layout);
  // Each run decides anew which partitions are old, so a dead attempt is discarded rather than finished.
  const unfinished = options.dryRun ? [] : await unfinishedExpiries(opened);
  await discardUnfinished(execution, kind, unfinished);
  const table = unfinished.length > 0 ? await reloadTable(opened) : opened;
  const groups = await listFileGroups(table);
  checkPartitionsExist(table, groups, options.partitions);
  const chosen = await oldPartitions(table, groups, options, execution.session);
  if (options.dryRun)
    return { status: 'dry-run', plans: chosen.length > 0 ? [summaryOf(null, chosen)] : [], receipts: [] };
  if (chosen.length === 0) return { status: 'nothing-to-do', plans: [], receipts: [] };

  const writers = await writerProfileOf(table, handle);
  const expiry = await attemptReplacement(execution, kind, { [PLANNER_KEY]: 'native' }, ({ attempt }) =>
    drop(attempt, chosen, { ...execution, table }, writers),
  );
  if (expiry.kind === 'dropped')
    return { status: 'nothing-to-do', plans: [], receipts: [], reason: expiry.reason };
  return {
    status: 'done',
    plans: [summaryOf(expiry.receipt.instant, chosen)],
    receipts: [{ ...expiry.receipt, rolledBackAttempt: unfinished.length > 0 }],
  };
}

async function checkExpirable(
  table: HudiTable,
  { writer }: TableHandle,
  options: ExpiryOptions,
): Promise<void> {
  const refuse = (cause: string): never => {
    throw new RefusedError(`${table.storage.location}: ${cause}`);
  };
  if (!(options.olderThanDays > 0)) refuse('the age of an expired partition must be above zero.');
  if ((await table.storage.listNames('')).some((name) => name.startsWith('.hoodie_partition_metadata'))) {
    refuse('the table has no partitions, and expiry would drop all of it.');
  }
  const secondary = table.config.metadataPartitions.find((name) => name.startsWith('secondary_index_'));
  if (secondary) refuse(`as in Hudi, partitions cannot be dropped under a secondary index (${secondary}).`);
  if ((await hasConsistentHashing(table.storage)) || (await writerProfileOf(table, { writer })).nonBlocking)
    refuse(
      'a consistent-hashing index and non-blocking writers keep the file ids of their buckets, so later writes to a dropped partition would go to its replaced file groups.',
    );
  await refuseOutsideLocations(table, { writer, force: options.force });
  await refuseHeldService(table, 'expiry', options);
  checkKeysAreStored(table);
  if (hasRecordIndex(table)) refuseCustomMerge(table);
}

async function unfinishedExpiries(table: HudiTable): Promise<string[]> {
  const times: string[] = [];
  for (const instant of table.timeline.pendingWrites) {
    const request = await readReplaceRequest(table, instant);
    if (request?.operationType === DELETE_PARTITION && PLANNER_KEY in request.extraMetadata)
      times.push(instant.time);
  }
  return times;
}

async function drop(
  attempt: Attempt,
  chosen: OldPartition[],
  execution: Execution,
  writers: WriterProfile,
): Promise<AttemptResult<ExpiryReceipt>> {
  const { table } = execution;
  const time = attempt.instantTime;
  const slices = chosen.flatMap((old) => old.slices);
  const names = chosen.map(({ partition }) => partition);
  const reaches: Overlaps = (affected) => names.some((name) => affected.touchesPartition(name));
  const metadata: CommitMetadata = {
    partitionToWriteStats: {},
    partitionToReplaceFileIds: byPartition(
      slices,
      ({ partition }) => partition,
      ({ fileId }) => fileId,
    ),
    compacted: false,
    operationType: DELETE_PARTITION,
    extraMetadata: {},
  };
  await attempt.commit(
    {
      files: [],
      metadata,
      movedKeys: await removedKeys(slices, time, execution),
      async prepare(hold) {
        await assertNoConflict(hold.table, table, time, reaches);
        metadata.extraMetadata = await schemaToRecord(hold.table, time, slices);
      },
    },
    besideWriters(time, { read: table, reaches, partitions: names }, writers),
  );
  const replaced = await replacedFileGroups((await reloadTable(table)).timeline);
  const { partitions, files, bytes } = summaryOf(time, chosen);
  return {
    service: 'expiry',
    engine: 'native',
    plannedBy: 'laketender',
    verified: slices.every(({ partition, fileId }) => replaced.has(fileGroupKey(partition, fileId))),
    before: { files, bytes },
    after: { files: 0, bytes: 0 },
    partitions,
  };
}

/**
 * Returns the schema to record in the commit. Hudi reads the table's schema from this kind of commit too, so
 * none is recorded while a write, which may change the schema, is in flight.
 */
async function schemaToRecord(
  table: HudiTable,
  own: string,
  slices: FileSlice[],
): Promise<Record<string, string>> {
  const writes = await liveWrites(table, DEFAULT_TIMING);
  if (writes.some(({ time }) => time !== own)) return {};
  return recordedSchemaOf(table, await resolveSchema(table, slices));
}

async function removedKeys(
  slices: FileSlice[],
  time: string,
  execution: Execution,
): Promise<ServiceResult['movedKeys']> {
  const recordIndex = await RecordIndexChanges.open(execution.table, time, execution.session.clock);
  if (!recordIndex) return null;
  const shape = await shapeOfPlan(execution.table, slices);
  await onDuckDbPool(slices, execution, async (db, slice) => {
    const { rows } = await mergeSlice(db, shape, await prepareSlice(shape, slice));
    for await (const keys of keysOf(db, shape, rows)) recordIndex.remove(keys, slice.partition);
  });
  return recordIndex.finish();
}

function summaryOf(instant: string | null, chosen: OldPartition[]): ExpirySummary {
  const partitions = chosen.map(({ partition, lastWrite, slices }) => ({
    partition,
    lastWrite,
    ...totalOf(slices.map(totalsOfSlice)),
  }));
  return { instant, ...totalOf(partitions), partitions };
}
