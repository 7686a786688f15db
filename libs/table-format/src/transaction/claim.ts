import type { HeldLock } from '@laketender/locks/lock';
import { encodeOwner } from '@laketender/locks/owner';
import { joinPath, type Staging } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf } from '../timeline/heartbeat.ts';
import type { Instant } from '../timeline/instant.ts';
import { partitionsOf } from './attempt-files.ts';
import { tryCleanUp, type ServiceContext } from './context.ts';
import { removeFences, rollBackMetadata } from './erase-attempt.ts';
import { createFence, fenceNameOf, fenceOut, TakenOverError, withFence, type Fence } from './fence.ts';
import { instantOf, type ServiceKind } from './service-kind.ts';

/** The sole right to execute a pending instant. */
export interface Claim {
  kind: ServiceKind;
  time: string;
  token: string;
  fence: Fence;
  staging: Staging;
  partitions: string[];
  /** The table with the instant inflight, if it was loaded. */
  table?: HudiTable;
}

/** Claims an instant that no live attempt is executing. The caller holds the lock under this token. */
export async function claimInstant(
  context: ServiceContext,
  table: HudiTable,
  kind: ServiceKind,
  instant: Instant,
  token: string,
  held: HeldLock,
): Promise<Claim> {
  const { storage } = context;
  const { time } = instant;
  const partitions = await partitionsOf(table, kind, instant);
  let isVerified = false;
  try {
    const fence = await createFence(storage, markerFolderOf(time), token);
    await withFence(fence, `the ${kind.name} ${time}`, async () => {
      // A process that broke our lock before the fence existed could not remove the fence, so check the lock
      // again.
      await held.verify();
      isVerified = true;
      await removeFences(fence.storage, time, fence.folder);
      if (instantOf(await reloadTable(table), kind, time)?.state !== instant.state) {
        throw new TakenOverError(
          `${storage.location}: Hudi took over the ${kind.name} ${time}, so we gave it up.`,
        );
      }
      await fence.storage.write(heartbeatPathOf(time), encodeOwner(token));
    });
    return { kind, time, token, fence, staging: await fence.storage.openStaging(), partitions };
  } catch (error) {
    await tryCleanUp(context, async () => {
      await storage.deleteIfUnchanged(heartbeatPathOf(time), encodeOwner(token));
      // The fence is renamed, not deleted: without any fence, a dead attempt's files would look like Hudi's,
      // and the next run would wait for them.
      if (isVerified && instant.state === 'inflight') return fenceOut(storage, token);
      await storage.deleteFolder(joinPath(markerFolderOf(time), fenceNameOf(token)));
      await storage.deleteFolderIfEmpty(markerFolderOf(time));
    });
    throw error;
  }
}

/** Clears both timelines of earlier attempts, and marks the instant inflight. The caller holds the lock. */
export async function markInflight({ kind, time, fence }: Claim, table: HudiTable): Promise<void> {
  await rollBackMetadata(fence, await reloadTable(table), time);
  const { layout } = table.timeline;
  const pathOf = (state: 'requested' | 'inflight'): string =>
    layout.pendingPath(time, kind.actionIn(layout), state);
  const content = kind.inflightContent?.(await table.storage.read(pathOf('requested')));
  await fence.storage.create(pathOf('inflight'), content ?? Buffer.alloc(0));
}
