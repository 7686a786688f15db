import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { joinPath } from '@laketender/storage/storage';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { scanLogFile } from '@laketender/table-format/log/log-block';
import type { ColumnRange, NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { WriteAttempt } from '@laketender/table-format/write/write-attempt';
import { codecLike } from '../parquet/compression.ts';
import { publishedFile } from '../base-file/published-file.ts';
import { boundOf, primitivesOf } from '../base-file/read-back.ts';
import { VerificationError, writeBaseFiles } from '../base-file/write-base-file.ts';
import { stageLog, type GroupedBlock } from '../decode/stage-log.ts';
import { columnName } from '../duckdb/sql.ts';
import { knowsCalendar } from '../merge/base-footers.ts';
import { mergeSlice } from '../merge/merge-slice.ts';
import { prepareBase, prepareLog } from '../merge/prepare-slice.ts';
import { Versions } from '../merge/versions.ts';
import { ConflictError } from '../run/other-writes.ts';
import type { KeyChanges } from './key-changes.ts';
import type { Change, WritePlan } from './plan-write.ts';
import { rowsWithReturningKeys, type Merge } from './returning-keys.ts';

export interface GroupRun {
  plan: WritePlan;
  attempt: WriteAttempt;
  keyChanges: KeyChanges | null;
  /** The compression codec to use for a file group that has no base file. */
  usualCodec: string | null;
}

/** A file that is verified, and waits to be published. */
export interface StagedFile {
  path: string;
  file: NewBaseFile;
  stat: WriteStat;
  isNewGroup: boolean;
}

type Blocks = Omit<GroupedBlock, 'group'>[];

/**
 * Stages a file group's new file from its log of changes: either the log itself, or a base file that
 * `mergeSlice` produces.
 */
export async function writeGroup(change: Change, logPath: string, run: GroupRun): Promise<StagedFile> {
  const { db, shape } = run.plan;
  const { blocks, size } = await blocksIn(logPath, run.attempt.time);
  const { partition, fileId, stored } = change;
  const slice = stored?.slice ?? { partition, fileId, baseInstant: 'null', baseFile: null, logFiles: [] };
  const base = await prepareBase(shape, slice);
  const merge: Merge = async (parts) => {
    const log = await prepareLog(shape, [
      ...(await shape.committed.blocksOf(slice)),
      ...(parts.added ? blocks : []),
    ]);
    return (await mergeSlice(db, shape, { slice, base: parts.base ? base : null, log })).rows;
  };

  if (stored) await run.keyChanges?.note('before', change, await merge({ base: true, added: false }));
  const correctedRows = await rowsWithReturningKeys(run.plan, change, merge);
  if (correctedRows !== null && run.plan.claimed.has(fileGroupKey(partition, fileId)))
    throw new ConflictError(
      `${shape.table.storage.location}: a deleted key returns to the file group ${fileId}, which must first be compacted as planned.`,
    );
  change.isRewritten ||= correctedRows !== null;
  const rows =
    correctedRows ?? (change.isRewritten || run.keyChanges ? await merge({ base: true, added: true }) : '');
  await run.keyChanges?.note('after', change, rows);
  const staged = change.isRewritten
    ? await rewrite(change, rows, base?.codec ?? run.usualCodec, run)
    : await logOf(change, { blocks, size, path: logPath }, run);
  await db.clear();
  if (change.isRewritten) await rm(logPath, { force: true });
  return staged;
}

async function blocksIn(path: string, instant: string): Promise<{ blocks: Blocks; size: number }> {
  const file = await openLocalFile(path);
  const { blocks } = await scanLogFile(file).finally(() => file.close());
  return {
    size: file.size,
    blocks: blocks.map((block) => ({
      ...block,
      type: block.type === 'delete' ? 'delete' : 'avro',
      path,
      instant,
      isLocal: true,
    })),
  };
}

async function rewrite(
  change: Change,
  rows: string,
  codec: string | null,
  { plan, attempt }: GroupRun,
): Promise<StagedFile> {
  const { partition, fileId, stored, deletes } = change;
  const { table, fileSchema: schema } = plan.shape;
  const name = attempt.newBaseFileName(fileId);
  const path = attempt.stagingPath(`${randomUUID()}.staged`);
  const task = `write ${table.storage.describe(joinPath(partition, name))}`;
  const marksCalendar = !stored || (await knowsCalendar(table.storage, [stored.slice]));
  const [written] = await writeBaseFiles(
    plan.db,
    [{ rows, name, path, codec: codecLike(codec), marksCalendar }],
    { schema, hasKeys: true },
    task,
  );
  const further = { prevCommit: stored?.slice.baseInstant ?? 'null', numDeletes: deletes };
  return {
    path,
    isNewGroup: !stored,
    ...publishedFile(table, { partition, fileId, fileName: name }, written!, further),
  };
}

async function logOf(
  change: Change,
  log: { blocks: Blocks; size: number; path: string },
  run: GroupRun,
): Promise<StagedFile> {
  const { partition, fileId, records, deletes } = change;
  const { group, slice } = change.stored!;
  const { name, version } = run.attempt.newLogFile(group);
  const { size, path } = log;
  return {
    path,
    isNewGroup: false,
    file: {
      partition,
      fileId,
      fileName: name,
      size,
      bloomFilter: null,
      columns: await readLogBack(change, log.blocks, run.plan),
    },
    stat: {
      fileId,
      partitionPath: partition,
      path: joinPath(partition, name),
      prevCommit: group.slices.at(-1)!.baseInstant,
      baseFile: slice.baseFile?.name ?? '',
      logFiles: [name],
      logVersion: version,
      logOffset: 0,
      numWrites: records,
      numUpdateWrites: records,
      numDeletes: deletes,
      totalWriteBytes: size,
      fileSizeInBytes: size,
    },
  };
}

/** Decodes the log as a reader would, and returns its columns' ranges if the metadata table keeps them. */
async function readLogBack(
  { records, deletes, fileId }: Change,
  blocks: Blocks,
  { db, shape }: WritePlan,
): Promise<ColumnRange[]> {
  const log = (await prepareLog(shape, blocks))!;
  const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
  if (staged.events !== records + deletes) {
    throw new VerificationError(
      `Verification of the log of ${fileId} failed, so nothing was committed. It holds ${staged.events} of ${records + deletes} records.`,
    );
  }
  const rows = new Versions(shape, log).logColumns(staged);
  if (rows === null || !shape.table.config.metadataPartitions.includes('column_stats')) return [];
  const measured = shape.schema.fields.flatMap(({ name, type }, i) =>
    primitivesOf(name, type, columnName(i)),
  );
  const aggregates = measured.flatMap(({ value }) => [`count(${value})`, `min(${value})`, `max(${value})`]);
  const [found = []] = await db.run(
    `read back the log of ${fileId}`,
    `SELECT ${aggregates.join(', ')} FROM (${rows})`,
  );
  return measured.map(({ name, type }, i) => ({
    name,
    type,
    valueCount: records,
    nullCount: records - Number(found[i * 3]),
    min: boundOf(found[i * 3 + 1] ?? null, type),
    max: boundOf(found[i * 3 + 2] ?? null, type),
    compressedSize: 0,
    uncompressedSize: 0,
  }));
}
