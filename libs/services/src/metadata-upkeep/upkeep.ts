import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import { cleansOf } from '@laketender/table-format/instants/clean-plan';
import {
  openMetadataTable,
  type MetadataTable,
} from '@laketender/table-format/metadata-table/metadata-table';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { archiveTimeline } from '../archiver/archive-timeline.ts';
import type { ArchivalRetention } from '../archiver/choose-instants.ts';
import { deltaCommitsSinceCompaction } from '../archiver/limits.ts';
import type { Executor } from '../service/executor.ts';
import { LockedSteps } from '../service/locked-steps.ts';
import { plannerOf } from '../service/planning.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { UpkeepSteps } from './receipt.ts';
import { stageCleaning } from './stage-cleaning.ts';
import { stageCompaction } from './stage-compaction.ts';

/**
 * A compaction counts as neglected by the writers once the delta commits reach `OVERDUE_FACTOR` times the
 * threshold, or once it has been due for `OVERDUE_HOURS`.
 */
const OVERDUE_FACTOR = 3;
const OVERDUE_HOURS = 24;

interface Upkeep {
  retention: ArchivalRetention;
  force?: boolean | undefined;
  compactAfter?: number | undefined;
}

export async function upkeepStepsOn(executor: Executor, options: RunOptions): Promise<UpkeepSteps> {
  return new LockedSteps(await executor.execution(), options);
}

/**
 * Compacts and cleans the metadata table, calls `between`, and then archives the metadata table. The
 * compaction lets the data table be archived, and that lets the metadata table be archived. `between` is
 * called even if the metadata table is left alone. Returns the reason if no compaction was due or it is the
 * writers' job, and otherwise null.
 */
export async function upkeepAround(
  steps: UpkeepSteps,
  { retention, force = false, compactAfter = SERVICE_DEFAULTS.compactAfter }: Upkeep,
  between: () => Promise<void>,
): Promise<string | null> {
  const { table, session } = steps.execution;
  const metadata = await openMetadataTable(table);
  const isOurs =
    metadata && (force || !session.hasWriters || (await isNeglected(metadata, compactAfter, steps.now)));
  const commits = metadata ? deltaCommitsSinceCompaction(metadata.timeline).length : 0;
  const state = `The metadata table's delta commits since its last compaction number ${commits}`;
  if (!isOurs) {
    await between();
    if (!metadata) return 'The table has no metadata table.';
    return `${state}. We leave it to the writers until there are ${compactAfter * OVERDUE_FACTOR}, or it has been due for ${OVERDUE_HOURS} h.`;
  }

  const dueAt = force ? 1 : compactAfter;
  // Each pending instant takes one round, and a last round can plan a new one.
  for (const [what, stage, pending] of [
    ['compaction', stageCompaction, metadata.timeline.pendingCompactions],
    ['clean', stageCleaning, cleansOf(metadata).filter(({ state }) => state !== 'completed')],
  ] as const) {
    for (let left = pending.length; left >= 0; left--) {
      const take = steps.take(`the metadata table's ${what}`, async ({ table, metadata }) =>
        metadata ? stage(steps, table, metadata, dueAt) : {},
      );
      if (!(await take)) break;
    }
  }
  await between();
  await archiveTimeline(steps, 'metadata-archival', {
    keepMin: retention.keepMin + 1,
    keepMax: retention.keepMax + 1,
  });
  return commits < dueAt ? `${state}, and the next is due at ${dueAt}.` : null;
}

async function isNeglected(metadata: MetadataTable, compactAfter: number, now: string): Promise<boolean> {
  const { timeline } = metadata;
  for (const pending of timeline.pendingCompactions) {
    if (plannerOf((await timeline.compactionPlan(pending)).extraMetadata) === 'laketender') return true;
  }
  const commits = deltaCommitsSinceCompaction(timeline);
  const due = commits[compactAfter - 1];
  const dueForMs = due ? wallTimeOf(now) - wallTimeOf(due.completionTime ?? due.time) : 0;
  return commits.length >= compactAfter * OVERDUE_FACTOR || dueForMs > OVERDUE_HOURS * 3_600_000;
}
