import { readOwnedFile } from '@laketender/locks/owned-file';
import { describeOwner, hasExited } from '@laketender/locks/owner';
import type { SilenceMeter } from '@laketender/locks/timing';
import { joinPath, type Storage } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf } from '../timeline/heartbeat.ts';
import type { Instant } from '../timeline/instant.ts';
import { outputOf, partitionsOf, pendingRollbackFiles } from './attempt-files.ts';
import type { ServiceContext } from './context.ts';
import { fenceNameOf, isFenceName } from './fence.ts';
import type { ServiceKind } from './service-kind.ts';

/** Describes who is executing a pending instant, for a message. Returns null if nobody is. */
export async function liveAttemptAt(
  { timing, hasWriters }: Pick<ServiceContext, 'timing' | 'hasWriters'>,
  table: HudiTable,
  kind: ServiceKind,
  instant: Instant,
  silence: SilenceMeter,
): Promise<string | null> {
  const { storage } = table;
  const heartbeat = await readOwnedFile(storage, heartbeatPathOf(instant.time));
  const fences = (await storage.listNames(markerFolderOf(instant.time))).filter(isFenceName);
  if (heartbeat) {
    const { owner, modifiedMs } = heartbeat;
    const isRecent = silence.since(modifiedMs) < (owner ? timing.ownExpiryMs : timing.hudiExpiryMs);
    if (isRecent && !owner) return 'Hudi, by its heartbeat';
    if (isRecent && owner && fences.includes(fenceNameOf(owner.token)) && !hasExited(owner)) {
      return describeOwner(owner);
    }
  }
  if (!hasWriters) return null;

  // Before 1.2, Hudi keeps no heartbeat for a table service, so the service's files are the only sign of
  // life.
  const signs = await pendingRollbackFiles(table, instant.time);
  if (instant.state === 'inflight' && fences.length === 0) {
    const output = await outputOf(storage, instant.time, await partitionsOf(table, kind, instant));
    signs.push(
      table.timeline.pathOf(instant),
      ...output,
      ...(await filesUnder(storage, markerFolderOf(instant.time))),
    );
  }
  for (const path of signs) {
    const entry = await storage.stat(path);
    if (entry && silence.since(entry.modifiedMs) < timing.hudiExpiryMs) {
      return `Hudi, by files that changed in the last ${timing.hudiExpiryMs / 1000} s`;
    }
  }
  return null;
}

async function filesUnder(storage: Storage, folder: string): Promise<string[]> {
  const nested = (await storage.list(folder)).map(async ({ name, isFolder }) =>
    isFolder ? filesUnder(storage, joinPath(folder, name)) : [joinPath(folder, name)],
  );
  return (await Promise.all(nested)).flat();
}
