import { epochMsOf } from '@laketender/table-format/table/clock';
import { whyUndone } from '@laketender/table-format/time-travel/undone-checkpoint';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { HOUR } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

export const lostCheckpoint: Check = {
  rule: 'retention-too-short',
  isQuick: true,
  async run(context) {
    const violations: Violation[] = [];
    for (const { name, instant } of context.input.checkpoints ?? []) {
      const problem = await whyOffTimeline(context, instant);
      if (problem === null) continue;
      violations.push({
        subject: `checkpoint ${name}`,
        severity: 'high',
        summary: "A consumer's checkpoint is no point in the table's history.",
        evidence: `The consumer ${name}: ${problem}`,
        cause:
          'The table was restored to an earlier savepoint, or the checkpoint is not a time of this table.',
        remedy:
          'Let the consumer start over from a snapshot, and set its checkpoint to the last write of that.',
      });
    }
    return violations;
  },
};

/**
 * Explains why a reader cannot correctly resume from this checkpoint, judging by the timeline alone. Returns
 * null if it can.
 */
export async function whyOffTimeline(context: DiagnosticContext, checkpoint: string): Promise<string | null> {
  const table = await context.table();
  const isAhead =
    checkpoint > (table.timeline.newestTime ?? '') &&
    epochMsOf(await context.clock(), checkpoint) > context.now + HOUR;
  if (isAhead) return `${checkpoint} is in the future, so the writes until then would be missed.`;
  return whyUndone(table, checkpoint);
}
