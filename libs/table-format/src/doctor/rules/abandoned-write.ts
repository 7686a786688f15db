import { DamagedFileError } from '../../errors.ts';
import type { HudiTable } from '../../table/hudi-table.ts';
import type { Instant } from '../../timeline/instant.ts';
import { groupsClaimedBy } from '../../timeline/pending-services.ts';
import { HOUR, lasting } from '../ages.ts';
import type { Patient } from '../patient.ts';
import type { Check, Symptom } from '../symptom.ts';

const WITHOUT_HEARTBEAT = 24 * HOUR;

export const abandonedWrite: Check = {
  rule: 'abandoned-write',
  isCheap: true,
  async examine(patient) {
    const table = await patient.table();
    const symptoms: Symptom[] = [];
    // Newest first, which is the order in which to roll them back.
    for (const instant of table.timeline.pendingWrites.toReversed()) {
      const why = (await isIngestion(table, instant)) && (await whyAbandoned(patient, instant));
      if (!why) continue;
      symptoms.push({
        subject: instant.time,
        severity: 'high',
        summary: 'A write has failed, and was never rolled back.',
        evidence: `The ${instant.action} ${instant.time} is ${instant.state}. ${why}`,
        cause:
          'Its writer died, and under LAZY cleaning only a cleaner rolls that back. It holds back archival and cleaning, and on table version 6 compaction too.',
        remedy:
          (await patient.writer()).engine === 'flink'
            ? 'Flink may commit it again when its job restarts. If that job will not be resumed from its state, roll it back with --force.'
            : 'Roll it back, in the metadata table too. Never just delete the instant: its files would come to count as committed.',
        cure: { kind: 'roll-back', time: instant.time },
      });
    }
    return symptoms;
  },
};

async function isIngestion(table: HudiTable, instant: Instant): Promise<boolean> {
  if (instant.action !== 'replacecommit') return ['commit', 'deltacommit'].includes(instant.action);
  try {
    return (await groupsClaimedBy(table, instant)) === null;
  } catch (error) {
    if (error instanceof DamagedFileError) return false;
    throw error;
  }
}

/** A missing heartbeat alone proves nothing, since a single writer keeps none. */
async function whyAbandoned(patient: Patient, instant: Instant): Promise<string | undefined> {
  const pulse = await patient.pulseOf(instant.time);
  if (pulse.is === 'alive') return undefined;
  if (pulse.is === 'expired') return `Its heartbeat stopped ${lasting(pulse.silentMs)} ago.`;
  const age = await patient.ageOfInstant(instant);
  const later = (await patient.table()).timeline.completedWrites.filter(({ time }) => time > instant.time);
  return age > WITHOUT_HEARTBEAT && later.length > 0
    ? `It has no heartbeat, is ${lasting(age)} old, and later writes have completed, up to ${later.at(-1)?.time}.`
    : undefined;
}
