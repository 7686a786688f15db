import { LaketenderError } from '../errors.ts';
import { stageDeltaCommit, writeDeltaCommit } from '../metadata-table/delta-commit.ts';
import type { NewBaseFile } from '../metadata-table/new-base-file.ts';
import { recordsForRewrite } from '../metadata-table/rewrite-records.ts';
import { joinPath } from '../storage/storage.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { nextInstantTime } from '../timeline/clock.ts';
import { encodeCommitMetadata, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Claim } from './claim.ts';
import { underLock, type ServiceContext } from './context.ts';
import { TakenOverError } from './fence.ts';
import { waitOutClockSkew } from './plan.ts';
import { serviceableIndexes } from './serviceable.ts';
import { heartbeatPathOf, pendingRollbackFiles } from './traces.ts';

export interface ServiceResult {
  metadata: CommitMetadata;
  files: NewBaseFile[];
}

const LONG_AGO = new Date('2000-01-01T00:00:00Z');

/** Commits to the metadata table, and then to the timeline, which is what makes both count. */
export function commitAttempt(context: ServiceContext, claim: Claim, result: ServiceResult): Promise<void> {
  const { time, token, fence } = claim;
  return underLock(context, token, async (held) => {
    const table = await reloadIfStillOurs(context, time, result.files);
    const indexes = await serviceableIndexes(table);
    let metadataCompletion = '';
    if (indexes) {
      const { metadata } = indexes;
      const staged = await stageDeltaCommit(
        metadata,
        time,
        await recordsForRewrite(indexes, time, result.files),
      );
      metadataCompletion = nextInstantTime(context.clock, metadata.timeline, table.timeline.newestTime);
      await held.verify();
      await writeDeltaCommit(staged, metadataCompletion, fence.storage);
    }

    await letEarlierWritesRollBack(table, claim);
    // Hudi starts a rollback without the lock.
    const { timeline } = await reloadIfStillOurs(context, time, result.files);
    const completion = nextInstantTime(context.clock, timeline, metadataCompletion);
    const path = timeline.layout.completedPath(time, 'compaction', completion);
    await held.verify();
    if (!(await fence.storage.create(path, encodeCommitMetadata(result.metadata, timeline.layout)))) {
      throw takenOver(table, time, 'has completed it');
    }
    if (timeline.layout.hasCompletionTimes) await waitOutClockSkew(context);
  });
}

/**
 * A writer with Hudi's default, eager cleanup cannot roll back a failed write once a later commit exists, and so
 * cannot write at all, unless that write has a heartbeat file. A long-expired one says no more than none did.
 */
async function letEarlierWritesRollBack({ timeline }: HudiTable, { time, fence }: Claim): Promise<void> {
  for (const write of timeline.pendingWrites) {
    if (write.time >= time || !['deltacommit', 'commit', 'replacecommit'].includes(write.action)) continue;
    const path = heartbeatPathOf(write.time);
    if (await fence.storage.create(path, Buffer.alloc(0))) await fence.storage.touch(path, LONG_AGO);
  }
}

async function reloadIfStillOurs(
  context: ServiceContext,
  time: string,
  files: NewBaseFile[],
): Promise<HudiTable> {
  const table = await reloadTable(context.table);
  if (table.config.version !== context.table.config.version)
    throw takenOver(table, time, 'changed the table version');
  const state = table.timeline.writeAt(time)?.state;
  if (state !== 'inflight')
    throw takenOver(table, time, state === 'completed' ? 'has completed it' : 'rolled it back');
  if ((await pendingRollbackFiles(table, time)).length > 0)
    throw takenOver(table, time, 'is rolling it back');
  for (const { partition, fileName, size } of files) {
    const path = joinPath(partition, fileName);
    if ((await table.storage.stat(path))?.size !== size) {
      throw new LaketenderError(
        `${table.storage.describe(path)} is gone or has changed since we wrote it, so ${time} was not committed.`,
      );
    }
  }
  return table;
}

function takenOver({ storage }: HudiTable, time: string, what: string): TakenOverError {
  return new TakenOverError(
    `${storage.location}: we did not commit the compaction ${time}, since another process ${what}.`,
  );
}
