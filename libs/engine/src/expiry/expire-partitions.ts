import * as format from '@laketender/table-format';
import type { Attempt, FileSlice, HudiTable, WriterProfile } from '@laketender/table-format';
import { byPartition } from '../base-file/published-file.ts';
import { onDuckDbPool } from '../duckdb/pool.ts';
import { mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import { recordedSchemaOf, refuseCustomMerge, shapeOfPlan } from '../merge/table-shape.ts';
import { refuseOutsideLocations } from '../service/declared-index.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import { checkKeysAreStored, keysOf } from '../service/keys.ts';
import type { ExpirySettings, RunOptions } from '../service/options.ts';
import { assertNoConflict, type Overlaps } from '../service/other-writes.ts';
import {
  footprintOf,
  totalOf,
  type Footprint,
  type Outcome,
  type ServicePlan,
  type ServiceReceipt,
} from '../service/outcome.ts';
import { PLANNER_KEY } from '../service/planning.ts';
import { attemptReplacement, besideWriters, discardUnfinished } from '../service/replacement.ts';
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

/** Drops the partitions that are older than `olderThanDays`, with one `replacecommit`. */
export async function expirePartitions(
  location: string,
  options: RunOptions & ExpirySettings,
): Promise<ExpiryOutcome> {
  const opened = await format.openTable(location, options);
  await checkExpirable(opened, options);
  const execution = await executionOn(opened, options);
  const kind = format.partitionDropKind(opened.timeline.layout);
  // Each run decides anew which partitions are old, so a dead attempt is discarded rather than finished.
  const unfinished = options.dryRun ? [] : await unfinishedExpiries(opened);
  await discardUnfinished(execution, kind, unfinished);
  const table = unfinished.length > 0 ? await format.reloadTable(opened) : opened;
  const groups = await format.listFileGroups(table);
  checkPartitionsExist(table, groups, options.partitions);
  const chosen = await oldPartitions(table, groups, options, execution.session);
  if (options.dryRun)
    return { status: 'dry-run', plans: chosen.length > 0 ? [summaryOf(null, chosen)] : [], receipts: [] };
  if (chosen.length === 0) return { status: 'nothing-to-do', plans: [], receipts: [] };

  const writers = await format.writerProfileOf(table, options);
  const time = await execution.session.schedulePlaceholder(kind, { [PLANNER_KEY]: 'native' });
  const expiry = await attemptReplacement(execution, kind, time, (attempt) =>
    drop(attempt, chosen, { ...execution, table }, writers),
  );
  if (expiry.kind === 'dropped')
    return { status: 'nothing-to-do', plans: [], receipts: [], reason: expiry.reason };
  return {
    status: 'done',
    plans: [summaryOf(time, chosen)],
    receipts: [{ ...expiry.receipt, rolledBackAttempt: unfinished.length > 0 }],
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
  if (
    (await format.hasConsistentHashing(table.storage)) ||
    (await format.writerProfileOf(table, options)).nonBlocking
  )
    refuse(
      'a consistent-hashing index and non-blocking writers keep the file ids of their buckets, so later writes to a dropped partition would go to its replaced file groups.',
    );
  await refuseOutsideLocations(table, options);
  await format.refuseHeldService(table, 'expiry', options);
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
  writers: WriterProfile,
): Promise<Pick<ExpiryReceipt, 'service' | 'plannedBy' | 'verified' | 'before' | 'after' | 'partitions'>> {
  const { table } = execution;
  const time = attempt.instantTime;
  const slices = chosen.flatMap((old) => old.slices);
  const names = chosen.map(({ partition }) => partition);
  const reaches: Overlaps = (affected) => names.some((name) => affected.touchesPartition(name));
  const metadata: format.CommitMetadata = {
    partitionToWriteStats: {},
    partitionToReplaceFileIds: byPartition(
      slices,
      ({ partition }) => partition,
      ({ fileId }) => fileId,
    ),
    compacted: false,
    operationType: format.DELETE_PARTITION,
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

/**
 * Returns the schema to record in the commit. Hudi reads the table's schema from this kind of commit too, so
 * none is recorded while a write, which may change the schema, is in flight.
 */
async function schemaToRecord(
  table: HudiTable,
  own: string,
  slices: FileSlice[],
): Promise<Record<string, string>> {
  const writes = await format.liveWrites(table, format.DEFAULT_TIMING);
  if (writes.some(({ time }) => time !== own)) return {};
  return recordedSchemaOf(table, await format.resolveSchema(table, slices));
}

async function removedKeys(
  slices: FileSlice[],
  time: string,
  execution: Execution,
): Promise<format.ServiceResult['movedKeys']> {
  const recordIndex = await format.RecordIndexChanges.open(execution.table, time, execution.session.clock);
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
    ...totalOf(slices.map(footprintOf)),
  }));
  return { instant, ...totalOf(partitions), partitions };
}
