import { randomUUID } from 'node:crypto';
import { RefusedError } from '@laketender/common/errors';
import { codecLike } from '@laketender/engine/parquet/compression';
import { byPartition, publishedFile, type PublishedFile } from '@laketender/engine/base-file/published-file';
import { VerificationError, writeBaseFiles } from '@laketender/engine/base-file/write-base-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, scratchScan } from '@laketender/engine/duckdb/sql';
import { codecOfNewest, knowsCalendar } from '@laketender/engine/merge/base-footers';
import { Change } from '@laketender/engine/merge/change';
import { storedColumn } from '@laketender/engine/read/relation';
import { ConflictError } from '@laketender/engine/run/other-writes';
import { KeyChanges } from '@laketender/engine/write/key-changes';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { joinPath } from '@laketender/storage/storage';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { affectedBy } from '@laketender/table-format/instants/affected-file-groups';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import type { MetadataChanges } from '@laketender/table-format/metadata-table/delta-commit';
import type { ServiceSession } from '@laketender/table-format/session/service-session';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata, WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import { liveWrites } from '@laketender/table-format/transaction/writes-in-flight';
import type { WriteAttempt } from '@laketender/table-format/write/write-attempt';
import { countOf, rowsOf, TASK } from '../../doctor/duplicate-keys/find-duplicates.ts';
import { KEY_COLUMN } from '../../doctor/duplicate-keys/key-column.ts';
import type { Removal } from './stage-removal.ts';

type StagedFile = PublishedFile & { path: string };

/**
 * Gives each file group that holds a duplicate key a new base file, in one commit. So every row that stays is
 * in a base file, where Spark's default index looks. It throws a `ConflictError` rather than fail another
 * writer.
 */
export async function commitRemoval(
  db: DuckDbSession,
  session: ServiceSession,
  attempt: WriteAttempt,
  removal: Removal,
): Promise<void> {
  const { shape, slices } = removal;
  const check = (now: HudiTable): Promise<void> =>
    checkConflicts(now, removal, attempt.time, session.hasWriters);
  await check(await reloadTable(shape.table));
  const profile = slices.map(({ partition, fileId, baseInstant }) => ({
    partitionPath: partition,
    fileId,
    prevCommit: baseInstant,
  }));
  await attempt.announce(commitOf(profile, {}));

  const keyChanges = await indexChangesOf(db, removal, attempt.time, session.clock);
  const staged: StagedFile[] = [];
  for (const grp of slices.keys()) staged.push(await rewriteGroup(db, removal, grp, attempt));

  await check(await reloadTable(shape.table));
  for (const { file, path } of staged) await attempt.publish(file.partition, file.fileName, path, false);
  await attempt.commit({
    metadata: commitOf(
      staged.map(({ stat }) => stat),
      shape.recorded,
    ),
    files: staged.map(({ file }) => file),
    additions: { partitions: new Set(), columns: [], widened: [] },
    keyChanges,
    checkConflicts: check,
    concurrentWrites: {},
  });
}

/** Refuses file groups that a pending plan has taken, or that Flink may yet commit to. */
export async function refusePendingWork(
  { shape: { table }, slices }: Removal,
  isFlink: boolean,
  own?: string,
): Promise<void> {
  for (const instant of table.timeline.pendingWrites.filter(({ time }) => time !== own)) {
    const what = `${table.storage.location}: the ${instant.action} ${instant.time} is pending`;
    const claimed = await groupsClaimedBy(table, instant);
    if (slices.some(({ partition, fileId }) => claimed?.includes(fileGroupKey(partition, fileId))))
      throw new RefusedError(`${what} on file groups with duplicate keys. Run that plan first.`);
    if (isFlink && claimed === null) {
      throw new RefusedError(
        `${what}, and Flink does not say which file groups it writes to. Stop the job with a savepoint, roll back what it leaves pending, and try again.`,
      );
    }
  }
}

function commitOf(stats: WriteStat[], extraMetadata: Record<string, string>): CommitMetadata {
  const partitionToWriteStats = byPartition(
    stats,
    ({ partitionPath }) => partitionPath ?? '',
    (stat) => stat,
  );
  return { partitionToWriteStats, compacted: false, operationType: 'UPSERT', extraMetadata };
}

/**
 * Throws a `ConflictError` if another write may touch the same file groups, or if the indexes or the schema
 * have changed. The repair gives way, since its commit would make a write in flight to those groups fail.
 */
async function checkConflicts(
  now: HudiTable,
  { shape, slices }: Removal,
  own: string,
  hasWriters: boolean,
): Promise<void> {
  const read = shape.table;
  const conflict = (what: string): never => {
    throw new ConflictError(`${now.storage.location}: ${what}.`);
  };
  const indexesOf = ({ config }: HudiTable): string => config.metadataPartitions.toSorted().join();
  if (indexesOf(now) !== indexesOf(read)) conflict("the metadata table's indexes have changed");
  const live = hasWriters ? await liveWrites(now, DEFAULT_TIMING) : [];
  const completed = now.timeline.completedWrites.filter(({ time }) => !read.timeline.isCommitted(time));
  for (const instant of [...completed, ...now.timeline.pendingWrites.filter(({ time }) => time !== own)]) {
    const affected = await affectedBy(now, instant);
    const isInTheWay = live.includes(instant)
      ? slices.some(({ partition }) => affected?.touchesPartition(partition) ?? true)
      : (instant.state === 'completed' || affected?.isService) &&
        slices.some(({ partition, fileId }) => affected?.touchesGroup(partition, fileId));
    if (isInTheWay)
      conflict(`the ${instant.action} ${instant.time} may change the file groups with duplicate keys`);
  }
  if (completed.length > 0 && (await declaredSchemaOf(now))?.text !== (await declaredSchemaOf(read))?.text)
    conflict('its schema has changed');
}

/**
 * Rewrites the record index entry of every duplicate key, since it can point to any of the key's file groups.
 */
async function indexChangesOf(
  db: DuckDbSession,
  { shape, slices }: Removal,
  time: string,
  clock: TimelineClock,
): Promise<MetadataChanges> {
  const changes = await KeyChanges.open({ db, shape, targets: slices }, time, clock);
  if (!changes) return new Map();
  await db.run(TASK, 'CREATE OR REPLACE TEMP TABLE events AS SELECT key FROM winners');
  await changes.note('before', { grp: -1 }, 'FROM copies');
  for (const grp of slices.keys()) await changes.note('after', { grp }, `FROM winners WHERE grp = ${grp}`);
  return changes.finish();
}

async function rewriteGroup(
  db: DuckDbSession,
  { shape, slices }: Removal,
  grp: number,
  attempt: WriteAttempt,
): Promise<StagedFile> {
  const { table, schema } = shape;
  const slice = slices[grp]!;
  const { partition, fileId } = slice;
  const copies = `FROM copies WHERE grp = ${grp}`;
  const winners = `FROM winners WHERE grp = ${grp}`;
  const merged = await rowsOf(db, shape, slice);
  const columns = schema.fields.map((_, position) => columnName(position)).join(', ');
  const rows = `SELECT ${columns}, ${Change.none} AS change FROM (${merged})
      ANTI JOIN (SELECT key ${copies}) ON ${storedColumn(shape, KEY_COLUMN)} = key
    UNION ALL SELECT ${columns}, ${Change.updated} ${winners}`;
  const name = attempt.newBaseFileName(fileId);
  const path = attempt.stagingPath(`${randomUUID()}.staged`);
  const codec = codecLike(await codecOfNewest(table.storage, slice.baseFile ? [slice] : slices));
  const task = `write ${table.storage.describe(joinPath(partition, name))}`;
  const [written] = await writeBaseFiles(
    db,
    [{ rows, name, path, codec, marksCalendar: await knowsCalendar(table.storage, slices) }],
    { schema, hasKeys: true },
    task,
  );

  const kept = await countOf(db, winners);
  const removed = (await countOf(db, copies)) - kept;
  const expected = (await countOf(db, merged)) - removed;
  const keysInFile = `SELECT ${KEY_COLUMN} AS key FROM ${scratchScan([await db.link(path)])}`;
  const keptInFile = await countOf(db, `FROM (${keysInFile}) SEMI JOIN (SELECT key ${copies}) USING (key)`);
  if (written!.rows !== expected || keptInFile !== kept) {
    throw new VerificationError(
      `Verification of ${name} failed, so nothing was committed. It holds ${written!.rows} rows, ${keptInFile} of ` +
        `them with keys that were duplicated, and should hold ${expected} and ${kept}.`,
    );
  }
  await db.clear();
  const stats = { prevCommit: slice.baseInstant, numDeletes: removed };
  return { path, ...publishedFile(table, { partition, fileId, fileName: name }, written!, stats) };
}
