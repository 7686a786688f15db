import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { DiagnosticContext } from './diagnostic-context.ts';
import { readingOf } from './reading.ts';
import { whyOffTimeline } from './rules/lost-checkpoint.ts';
import { whyCleanedAway } from './rules/retention-too-short.ts';

/** For each checkpoint, why its consumer cannot go on from there, or null if it can. */
export async function problemsOfCheckpoints(
  table: HudiTable,
  checkpoints: string[],
): Promise<(string | null)[]> {
  const context = new DiagnosticContext(table.storage, {}, readingOf(table));
  const problems: (string | null)[] = [];
  for (const checkpoint of checkpoints)
    problems.push((await whyOffTimeline(context, checkpoint)) ?? (await whyCleanedAway(context, checkpoint)));
  return problems;
}
