import { DamagedFileError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import { isBucketResize } from '@laketender/table-format/instants/bucket-resize';
import { readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { readMarkers } from '@laketender/table-format/rollback/marked-files';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { HOUR, describeDuration, MINUTE } from '../durations.ts';
import type { Check, Fix, Violation } from '../violation.ts';

const MAX_IDLE_MS = 30 * MINUTE;
const SAMPLES = 5;
const RESIZE_REMEDY =
  "It resizes a consistent-hashing bucket index, which only Hudi's own clustering job can do. Run that job, or roll the plan back.";
const SERVICES: Record<string, 'compaction' | 'clustering' | 'cleaning' | undefined> = {
  compaction: 'compaction',
  clustering: 'clustering',
  replacecommit: 'clustering',
  clean: 'cleaning',
};

export const stalledService: Check = {
  rule: 'stalled-service',
  isQuick: true,
  async run(context) {
    const table = await context.table();
    const violations: Violation[] = [];
    for (const instant of table.timeline.instants.filter(({ state }) => state !== 'completed')) {
      const { action, time, state } = instant;
      const age = await context.ageOfInstant(instant, 'requested');
      if (age <= HOUR) continue;
      const partitions = await partitionsPlanned(table, instant);
      if (!partitions || age <= 3 * (await usualDuration(context, instant))) continue;
      if (
        (await context.heartbeatOf(time)).is === 'alive' ||
        (await hasRecentActivity(context, instant, partitions))
      )
        continue;
      const service = SERVICES[action];
      const fix: Fix = service ? { kind: 'run-plans', service } : { kind: 'roll-back', time };
      violations.push({
        subject: time,
        about: [time],
        severity: 'high',
        summary:
          state === 'requested'
            ? 'A table service was planned, and nothing runs it.'
            : 'A table service was begun, and has stopped.',
        evidence: `The ${service ?? 'log compaction'} ${time} has been pending for ${describeDuration(age)}, with no live heartbeat and no new file in ${describeDuration(MAX_IDLE_MS)}.`,
        cause: `${state === 'requested' ? 'A writer plans this service, and no job executes the plans.' : 'The job that ran it died.'} It holds back archival and cleaning, and a pending clustering rejects updates.`,
        remedy:
          'If another system runs it, make sure that its job is dead. Then run the plan again, which first removes what the dead attempt wrote.',
        fix,
        ...((await isResize(table, instant)) && { remedy: RESIZE_REMEDY, fix: undefined }),
      });
    }
    return violations;
  },
};

async function isResize(table: HudiTable, instant: Instant): Promise<boolean> {
  const plan = (await readReplaceRequest(table, instant))?.clustering;
  return Boolean(plan && isBucketResize(plan));
}

/**
 * Returns the partitions of a service's plan. Returns null if the instant is not a service, or if its plan is
 * unreadable, which another rule reports.
 */
async function partitionsPlanned(table: HudiTable, instant: Instant): Promise<string[] | null> {
  try {
    if (instant.action === 'clean') return await readCleanPlan(table, instant).then(() => []);
    const groups = await groupsClaimedBy(table, instant);
    return groups && [...new Set(groups.map((key) => key.slice(0, key.lastIndexOf('/'))))];
  } catch (error) {
    if (error instanceof DamagedFileError) return null;
    throw error;
  }
}

/** The median duration, from plan to commit, of the last few completed instants of the same action. */
async function usualDuration(context: DiagnosticContext, { action }: Instant): Promise<number> {
  const { instants } = (await context.table()).timeline;
  const earlier = instants.filter(
    ({ state, files }) => state === 'completed' && files.requested?.includes(`.${action}.`),
  );
  const durations: number[] = [];
  for (const instant of earlier.slice(-SAMPLES))
    durations.push(
      (await context.ageOfInstant(instant, 'requested')) - (await context.ageOfInstant(instant)),
    );
  return durations.sort((a, b) => a - b)[Math.floor((durations.length - 1) / 2)] ?? 0;
}

async function hasRecentActivity(
  context: DiagnosticContext,
  instant: Instant,
  partitions: string[],
): Promise<boolean> {
  if (instant.state === 'requested') return false;
  const { storage, now } = context;
  if ((await context.ageOfInstant(instant)) < MAX_IDLE_MS) return true;
  if (now - (await readMarkers(storage, instant.time)).modifiedMs < MAX_IDLE_MS) return true;
  for (const partition of partitions) {
    for (const name of await storage.listNames(partition)) {
      const isOutput = parseBaseFileName(name)?.instant === instant.time;
      if (isOutput && (await context.ageOf(joinPath(partition, name))) < MAX_IDLE_MS) return true;
    }
  }
  return false;
}
