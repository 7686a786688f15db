import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { archiveFolderOf, openArchive } from '@laketender/table-format/archive/open-archive';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { reasonOf, totalsOfInstants } from '../archiver/archive-timeline.ts';
import { chooseInstants, type ArchivalChoice, type ArchivalRetention } from '../archiver/choose-instants.ts';
import { RunRecord, type SparkPlan } from '../service/run-record.ts';
import { spelt, type HudiOptions } from '../spark/guards.ts';
import type { SparkJob } from '../spark/job.ts';
import { duringHold, removedFrom } from '../spark/under-lock.ts';
import { watchFiles } from '../spark/watch-files.ts';
import type { ArchivalOptions, ArchivalOutcome, ArchivalSteps } from './steps.ts';

export function sparkArchival(job: SparkJob, options: ArchivalOptions): ArchivalSteps {
  return { archive: (retention) => archive(job, retention, options) };
}

async function archive(
  job: SparkJob,
  retention: ArchivalRetention,
  { dryRun }: ArchivalOptions,
): Promise<ArchivalOutcome> {
  const { table, session, onProgress } = await job.execution();
  const record = new RunRecord<SparkPlan, never>(job, (receipt) => receipt);
  const choose = async (from: HudiTable): Promise<ArchivalChoice> => {
    const now = instantTimeOf(Date.now() + session.clock.offsetMs(Date.now()));
    return chooseInstants(from, await openMetadataTable(from), retention, now);
  };
  const choice = await choose(table);
  record.notes.push(...[reasonOf(table, choice, retention) ?? []].flat());
  const plans: SparkPlan[] =
    choice.instants.length > 0
      ? [{ instant: null, engine: job.engine, ...(await totalsOfInstants(table, choice.instants)) }]
      : [];
  if (dryRun) return record.dryRun(plans);
  if (plans.length === 0) return record.outcome();

  await job.startForLockedWork();
  const receipt = await session.exclusively('the archival', (hold) =>
    duringHold(job, hold, async () => {
      const { instants } = await choose(hold.table);
      const change = await watchFiles(hold.storage, [
        hold.table.timeline.layout.folder,
        archiveFolderOf(hold.table),
      ]);
      onProgress('Hudi is archiving');
      await job.open(boundsFor(hold.table.timeline.completedWrites.length - instants.filter(isWrite).length));
      await hold.verify();
      await job.runToEnd('archive');
      const after = await reloadTable(table);
      const removed = removedFrom(hold.table, after).filter(({ state }) => state === 'completed');
      if (removed.length === 0) return null;
      await assertArchived(after, removed);
      return { instant: null, plannedBy: 'laketender', rolledBackAttempt: false, ...(await change()) };
    }),
  );
  record.add(receipt);
  return receipt ? record.outcome() : record.outcome("Hudi's own limits let it archive nothing.");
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
