import { DamagedFileError, LaketenderError } from '@laketender/common/errors';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import { lateCommitsOf } from '@laketender/table-format/rollback/late-commits';
import { readMarkers } from '@laketender/table-format/rollback/marked-files';
import { overtakerOf } from '@laketender/table-format/rollback/overtaking';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { describeDuration, HOUR } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

/**
 * A write that has no heartbeat and changes nothing for this long is reported, though nothing proves that it
 * is dead.
 */
const MAX_IDLE_MS = 24 * HOUR;

const ROLL_BACK =
  'Roll it back, in the metadata table too. Never just delete the instant: its files would come to count as committed.';
const FORCE =
  'Flink may commit it when its job restarts, so restart that job. If it will not be resumed from its state, roll the write back with --force.';

export const abandonedWrite: Check = {
  rule: 'abandoned-write',
  isQuick: true,
  async run(context) {
    const table = await context.table();
    const violations = await lateCommitViolations(context);
    // Newest first, which is the order in which to roll them back.
    for (const instant of table.timeline.pendingWrites.toReversed()) {
      const signs = (await isIngestion(table, instant)) && (await signsOfFailure(context, instant));
      if (!signs) continue;
      violations.push({
        subject: instant.time,
        severity: 'high',
        summary: signs.mayRecommit
          ? 'A write is left pending by a Flink job that has stopped.'
          : 'A write has failed, and was never rolled back.',
        evidence: `The ${instant.action} ${instant.time} is ${instant.state}. ${signs.evidence}`,
        cause:
          'Its writer died, and under LAZY cleaning only a cleaner rolls that back. It holds back archival and cleaning, and before table version 8 compaction too.',
        remedy: signs.mayRecommit ? FORCE : ROLL_BACK,
        fix: { kind: 'roll-back', time: instant.time },
      });
    }
    return violations;
  },
};

async function lateCommitViolations(context: DiagnosticContext): Promise<Violation[]> {
  // A metadata table that cannot be opened is reported as its own finding.
  const metadata = await context.metadata().catch((error: unknown) => {
    if (error instanceof LaketenderError) return null;
    throw error;
  });
  return (await lateCommitsOf(await context.table(), metadata)).map((time) => ({
    subject: time,
    severity: 'high',
    summary: 'A write that was rolled back has reached the metadata table.',
    evidence: `${time} is not on the timeline, and the metadata table has files of that time.`,
    cause: 'Its writer was frozen for longer than a heartbeat lasts, and then tried to commit.',
    remedy: 'Roll it back again, before the metadata table is compacted.',
    fix: { kind: 'roll-back', time },
  }));
}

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
async function signsOfFailure(
  context: DiagnosticContext,
  instant: Instant,
): Promise<{ evidence: string; mayRecommit: boolean } | undefined> {
  const pulse = await context.heartbeatOf(instant.time);
  if (pulse.is === 'alive') return undefined;
  const table = await context.table();
  const silentMs = pulse.is === 'expired' ? pulse.silentMs : await idleTimeOf(context, instant);
  if (pulse.is === 'absent' && silentMs < DEFAULT_TIMING.hudiExpiryMs) return undefined;
  const silence =
    pulse.is === 'expired'
      ? `Its heartbeat stopped ${describeDuration(silentMs)} ago`
      : `It has had no heartbeat and changed nothing for ${describeDuration(silentMs)}`;
  const overtaker = await overtakerOf(table, instant);
  if (overtaker !== null)
    return { evidence: `${silence}, and the later write ${overtaker} has completed.`, mayRecommit: false };
  if (pulse.is === 'absent' && silentMs < MAX_IDLE_MS) return undefined;
  const mayRecommit = (await context.writer()).engine === 'flink';
  // A Flink job that gets no rows keeps an empty instant open, and as a single writer it keeps no heartbeat.
  const mayBeIdle =
    mayRecommit &&
    pulse.is === 'absent' &&
    (await readMarkers(table.storage, instant.time)).files.length === 0 &&
    !table.timeline.instants.some(({ time, action }) => action === instant.action && time > instant.time);
  return mayBeIdle ? undefined : { evidence: `${silence}.`, mayRecommit };
}

/**
 * How long ago a write last changed its instant or made a marker. It makes a marker before each data file.
 */
async function idleTimeOf(context: DiagnosticContext, instant: Instant): Promise<number> {
  const age = await context.ageOfInstant(instant);
  if (age < DEFAULT_TIMING.hudiExpiryMs) return age;
  return Math.min(age, context.now - (await readMarkers(context.storage, instant.time)).modifiedMs);
}
