import { LaketenderError, messageOf } from '@laketender/common/errors';
import { DEFAULT_TIMING, SilenceMeter, type Timing } from '@laketender/locks/timing';
import type { WritableStorage } from '@laketender/storage/storage';
import { markerFolderOf } from '@laketender/table-format/file-group/markers';
import { METADATA_FOLDER, type MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { outputOf, pendingRollbackFiles } from '@laketender/table-format/transaction/attempt-files';
import { TakenOverError } from '@laketender/table-format/transaction/fence';
import { liveAttemptAt } from '@laketender/table-format/transaction/liveness';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { instantOf, type ServiceKind } from '@laketender/table-format/transaction/service-kind';

const SUFFIXES = { compaction: '001', clean: '002' };

/** An instant of the metadata table, new or pending, that has no matching instant in the data table. */
export interface OwnInstant<Plan> {
  kind: ServiceKind<Plan>;
  time: string;
  plan: Plan;
}

/**
 * Returns the time for a compaction or a clean of the metadata table. On table version 6 it must sort before
 * every future data instant. Later versions get a new time from `draw`.
 */
export function ownTimeOf(
  { config, timeline }: MetadataTable,
  action: keyof typeof SUFFIXES,
  draw: () => string,
): string {
  const last = timeline.completedWrites.findLast((write) => write.action === 'deltacommit');
  return config.features.metadataTable.suffixesServiceInstants && last
    ? last.time + SUFFIXES[action]
    : draw();
}

/**
 * Describes, for a message, who is working on a pending instant of the metadata table. Without `mayBeHudi`,
 * only a heartbeat counts as a sign of work.
 */
export function whoIsAtOwnInstant(
  metadata: MetadataTable,
  kind: ServiceKind,
  instant: Instant,
  { mayBeHudi, timing }: { mayBeHudi: boolean; timing: Partial<Timing> | undefined },
): Promise<string | null> {
  const context = { hasWriters: mayBeHudi, timing: { ...DEFAULT_TIMING, ...timing } };
  return liveAttemptAt(context, metadata, kind, instant, new SilenceMeter(metadata.storage));
}

/**
 * Takes an instant through all its states while holding the lock. `work` returns the content of the completed
 * file. A crash leaves a pending instant like Hudi's own, which either a writer or we can finish.
 */
export async function performOwnInstant<Plan>(
  hold: LockedTable,
  metadata: MetadataTable,
  { kind, time, plan }: OwnInstant<Plan>,
  work: (storage: WritableStorage) => Promise<Buffer>,
): Promise<void> {
  const storage = hold.storage.within(METADATA_FOLDER);
  const { layout } = metadata.timeline;
  const action = kind.actionIn(layout);
  const requested = layout.pendingPath(time, action, 'requested');
  const inflight = layout.pendingPath(time, action, 'inflight');
  const isNew = !instantOf(metadata, kind, time);
  const create = async (path: string, content: Buffer): Promise<void> => {
    await hold.verify();
    if (!(await storage.create(path, content)))
      throw new TakenOverError(
        `${storage.describe(path)} was written by someone who does not hold the lock.`,
      );
  };
  const erase = async (): Promise<void> => {
    await hold.verify();
    // Hudi would resume a rollback that it left unfinished, and delete the files of our commit.
    for (const path of await pendingRollbackFiles(metadata, time)) await storage.delete(path);
    const partitions = kind.output ? metadata.data.config.metadataPartitions : [];
    for (const path of await outputOf(storage, time, partitions)) await storage.delete(path);
    await storage.deleteFolder(markerFolderOf(time));
  };
  const takeBack = async (): Promise<void> => {
    await erase();
    await storage.delete(inflight);
    // No writer has had the lock since, so nothing depends on the plan.
    if (isNew) await storage.delete(requested);
  };

  if (isNew) await create(requested, kind.encodePlan(plan, metadata));
  else await erase();
  let content: Buffer;
  try {
    await storage.create(inflight, kind.inflightContent?.(await storage.read(requested)) ?? Buffer.alloc(0));
    content = await work(storage);
  } catch (error) {
    if (kind.output) {
      await takeBack().catch((second: unknown) => {
        const message = `${messageOf(error)} The ${kind.name} ${time} is left for the next run: ${messageOf(second)}`;
        throw new LaketenderError(message, { cause: error });
      });
    }
    throw error;
  }
  await create(layout.completedPath(time, action, hold.newInstantTime(time)), content);
}
