import { whyUndone } from '../../history/undone-checkpoint.ts';
import { momentOf } from '../../timeline/clock.ts';
import { HOUR } from '../ages.ts';
import type { Patient } from '../patient.ts';
import type { Check, Symptom } from '../symptom.ts';

export const lostCheckpoint: Check = {
  rule: 'retention-too-short',
  isCheap: true,
  async examine(patient) {
    const symptoms: Symptom[] = [];
    for (const { name, instant } of patient.given.checkpoints ?? []) {
      const problem = await whyOffTimeline(patient, instant);
      if (problem === null) continue;
      symptoms.push({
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
    return symptoms;
  },
};

/** Why a reader cannot go on from this checkpoint and be right, if the timeline alone says so. */
export async function whyOffTimeline(patient: Patient, checkpoint: string): Promise<string | null> {
  const table = await patient.table();
  const isAhead =
    checkpoint > (table.timeline.newestTime ?? '') &&
    momentOf(await patient.clock(), checkpoint) > patient.now + HOUR;
  if (isAhead) return `${checkpoint} is in the future, so the writes until then would be missed.`;
  return whyUndone(table, checkpoint);
}
