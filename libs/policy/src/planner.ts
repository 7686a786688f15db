import type { Planner } from '@laketender/contracts/settings';
import { featuresOf } from '@laketender/contracts/table-features';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { writerProfileOf, type Situation } from './situation.ts';

/** At this multiple of the delta commit limit, a writer that should plan has missed its chance to do so. */
const MISSED_PLANS = 3;

/** Who plans compactions. A setting other than `auto` wins. */
export function compactionPlannerOf(
  situation: Pick<Situation, 'facts' | 'writer' | 'settings'>,
  writer: WriterProfile = writerProfileOf(situation),
): Planner {
  const { planner } = situation.settings.compaction;
  if (planner !== 'auto') return planner;
  return planNeedsGap(situation.facts.tableVersion, writer) && !writer.leavesGaps ? 'writer' : 'laketender';
}

/** Whether a compaction plan made by Laketender would harm a write in flight. */
export function planNeedsGap(tableVersion: number, { engine, nonBlocking }: WriterProfile): boolean {
  const { logs, concurrency } = featuresOf(tableVersion);
  return (
    !logs.slicedByCompletionTime ||
    (!concurrency.writeSurvivesLaterPlan && engine === 'flink' && !nonBlocking)
  );
}

/**
 * Whether the writer should have planned a compaction long ago. A writer makes no plan while a compaction is
 * pending or has only just ended, so those cases do not count.
 */
export function writerMakesNoPlans(situation: Situation): boolean {
  const { facts, settings, jobs } = situation;
  const lastRunAt = jobs.find((job) => job.service === 'compaction' && job.state === 'succeeded')?.endedAt;
  return (
    compactionPlannerOf(situation) === 'writer' &&
    facts.backlog.logFiles > 0 &&
    facts.backlog.deltaCommits >= MISSED_PLANS * settings.compaction.deltaCommits &&
    !facts.pending.some(({ kind }) => kind === 'compaction') &&
    Date.parse(facts.writes.lastAt ?? '') > (lastRunAt ?? 0)
  );
}
