import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import type { ArchivalSettings, RunOptions } from '@laketender/engine/run/options';
import { archiveFolderOf, openArchive } from '@laketender/table-format/archive/open-archive';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { reasonOf, retentionOf, totalsOfInstants } from '../archiver/archive-timeline.ts';
import { chooseInstants, type ArchivalChoice } from '../archiver/choose-instants.ts';
import { spelt, type HudiOptions } from '../spark/guards.ts';
import type { SparkJob } from '../spark/job.ts';
import { dryRunOf, outcomeOf, type SparkOutcome } from '../spark/outcome.ts';
import { removedFrom, underLockOnSpark } from '../spark/under-lock.ts';
import { watchFiles } from '../spark/watch-files.ts';

export async function archiveOnSpark(
  job: SparkJob,
  options: RunOptions & ArchivalSettings,
): Promise<SparkOutcome> {
  if (options.pendingOnly) return outcomeOf([], ['Archival has no pending plans.']);
  const { table, session, onProgress } = job.execution;
  const retention = retentionOf(options);
  const choose = async (from: HudiTable): Promise<ArchivalChoice> => {
    const now = instantTimeOf(Date.now() + session.clock.offsetMs(Date.now()));
    return chooseInstants(from, await openMetadataTable(from), retention, now);
  };
  const choice = await choose(table);
  const notes = [reasonOf(table, choice, retention) ?? []].flat();
  const plans =
    choice.instants.length > 0
      ? [{ instant: null, ...(await totalsOfInstants(table, choice.instants)) }]
      : [];
  if (options.dryRun) return dryRunOf(plans, notes);
  if (plans.length === 0) return outcomeOf([], notes);

  const receipt = await underLockOnSpark(job, async (hold) => {
    const { instants } = await choose(hold.table);
    const change = await watchFiles(hold.storage, [
      hold.table.timeline.layout.folder,
      archiveFolderOf(hold.table),
    ]);
    onProgress('Hudi is archiving');
    await job.open(boundsFor(hold.table.timeline.completedWrites.length - instants.filter(isWrite).length));
    await hold.verify();
    await job.runToEnd('archive');
    const after = await job.table();
    const removed = removedFrom(hold.table, after).filter(({ state }) => state === 'completed');
    if (removed.length === 0) return null;
    await assertArchived(after, removed);
    return { instant: null, plannedBy: 'laketender', rolledBackAttempt: false, ...(await change()) };
  });
  return receipt
    ? outcomeOf([receipt], notes)
    : outcomeOf([], [...notes, "Hudi's own limits let it archive nothing."]);
}

/**
 * Returns the settings under which Hudi keeps as many writes as the native engine would, or more if its own
 * limits require it.
 */
function boundsFor(writes: number): HudiOptions {
  return {
    ...spelt(['keep.min.commits'], writes),
    ...spelt(['keep.max.commits'], writes + 1),
    // `writes` already covers what the table's real cleaner needs. Under any other policy, Hudi would make
    // its own guess at that.
    ...spelt(['cleaner.policy', 'clean.policy'], 'KEEP_LATEST_FILE_VERSIONS'),
    ...spelt(['commits.archival.batch'], 1000),
  };
}

async function assertArchived(table: HudiTable, removed: Instant[]): Promise<void> {
  const held = await openArchive(table).holding(removed);
  const lost = removed.find((instant) => !held.has(instant));
  if (!lost) return;
  throw new VerificationError(
    `${table.storage.location}: Hudi has taken the ${lost.action} ${lost.time} off the timeline, but its archive lacks it.`,
  );
}
