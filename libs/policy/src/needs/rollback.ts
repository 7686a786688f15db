import type { PendingInstant } from '@laketender/contracts/facts';
import { aliveUntil, HEARTBEAT_EXPIRY, writerProfileOf, type Situation } from '../situation.ts';
import { DAY, MINUTE } from '../units.ts';
import { pendingPlan, type Need } from './need.ts';

/** Extra time beyond Hudi's heartbeat expiry, in case a writer is in a long garbage collection pause. */
const ROLLBACK_MARGIN = 3 * MINUTE;

/**
 * From when a pending write counts as dead if nothing changes, and why. `deadAt` is infinite without proof.
 */
interface WriteLiveness {
  time: string;
  deadAt: number;
  reason: string;
}

export function rollbackNeed(situation: Situation): Need {
  return pendingPlan(situation, 'rollback') ?? lateCommitNeed(situation) ?? failedWriteNeed(situation);
}

function lateCommitNeed(situation: Situation): Need | undefined {
  const time = situation.facts.lateCommits?.[0];
  if (time === undefined) return undefined;
  return rollBack(situation, time, `The write ${time} reached the metadata table after it was rolled back.`);
}

function failedWriteNeed(situation: Situation): Need {
  const next = 'A pending write that is proven dead.';
  const [first] = situation.facts.pending
    .filter(({ kind }) => kind === 'write')
    .map((write) => livenessOf(situation, write))
    .sort((a, b) => (a.deadAt === b.deadAt ? 0 : a.deadAt - b.deadAt));
  if (!first) return { reason: 'No write is pending.', next };
  const { time, deadAt, reason } = first;
  if (deadAt === Infinity) return { reason, next };
  if (deadAt > situation.now)
    return { reason: `The write ${time} is pending, and may still be at work.`, next, nextAt: deadAt };
  return rollBack(situation, time, reason);
}

function livenessOf(situation: Situation, write: PendingInstant): WriteLiveness {
  const { time, heartbeatAt, overtakenBy, since, markedAt = since } = write;
  const silentAt =
    heartbeatAt === null
      ? Math.max(Date.parse(since), Date.parse(markedAt)) + HEARTBEAT_EXPIRY
      : aliveUntil(write);
  if (writerProfileOf(situation).engine === 'flink') {
    if (overtakenBy !== undefined)
      return {
        time,
        deadAt: silentAt,
        reason: `Flink has given up the write ${time}, and has since completed ${overtakenBy}.`,
      };
    return {
      time,
      deadAt: Infinity,
      reason: `Flink may still commit the pending write ${time}, even after a restart: no later write shows that its job has gone on.`,
    };
  }
  const deadAt = silentAt + ROLLBACK_MARGIN;
  if (heartbeatAt !== null)
    return { time, deadAt, reason: `The heartbeat of the pending write ${time} has expired.` };
  const proof = proofWithoutHeartbeat(situation, write);
  // A heartbeat seen earlier is evidence about one writer only. Another writer may be in a long stage.
  if (proof === undefined && situation.writerEvidence === 'heartbeat') {
    const reason = `The pending write ${time} has changed nothing for a day, and lacks the heartbeat that this table's writers keep.`;
    return { time, deadAt: silentAt + DAY, reason };
  }
  return proof === undefined
    ? {
        time,
        deadAt: Infinity,
        reason: `The write ${time} is pending, and keeps no heartbeat that would show it dead.`,
      }
    : { time, deadAt, reason: `The pending write ${time} has no heartbeat, and ${proof}.` };
}

/**
 * Returns the evidence that a write without a heartbeat is dead, or undefined if there is none. A writer in
 * single-writer mode keeps no heartbeat. A writer with Laketender's settings keeps one from before it creates
 * its instant until the write has ended.
 */
function proofWithoutHeartbeat(
  { writer, writerEvidence, lock }: Situation,
  write: PendingInstant,
): string | undefined {
  if (write.lostHeartbeat) return 'its writer removed the one that it had';
  if (write.overtakenBy !== undefined) return `the later write ${write.overtakenBy} has completed`;
  if (writer.confirmed || writerEvidence === 'check')
    return 'writers with our settings keep one for as long as they write';
  return lock?.provider === 'none' ? 'the table is declared to have no other writer' : undefined;
}

function rollBack({ settings }: Situation, instant: string, reason: string): Need {
  const request = { service: 'rollback', instant, engine: settings.scheduling.engine } as const;
  return { reason, work: { request, files: 0, bytes: 0, benefit: 0 } };
}
