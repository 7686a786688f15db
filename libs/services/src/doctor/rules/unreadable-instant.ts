import { mapConcurrent } from '@laketender/common/concurrency';
import { DamagedFileError } from '@laketender/common/errors';
import { readContainer } from '@laketender/table-format/avro/container';
import { readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { decodeRollbackPlan } from '@laketender/table-format/instants/rollback-records';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText, isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { describeDuration, MINUTE } from '../durations.ts';
import { faultIn } from '../run-checks.ts';
import type { Check, Violation } from '../violation.ts';

const GRACE = 10 * MINUTE;
const CONCURRENCY = 8;
const CAUSE = 'Its writer died, or the disk was full, between creating the file and filling it.';

type Reader = (table: HudiTable, instant: Instant, path: string) => Promise<unknown>;

const readCompactionPlan: Reader = ({ timeline }, instant) => timeline.compactionPlan(instant);
const readRecord: Reader = async ({ storage }, _, path) =>
  readContainer(await storage.read(path), storage.describe(path));
const PLAN_READERS: Record<string, Reader | undefined> = {
  clean: readCleanPlan,
  rollback: async ({ storage }, _, path) =>
    decodeRollbackPlan(await storage.read(path), storage.describe(path)),
  restore: readRecord,
  compaction: readCompactionPlan,
  logcompaction: readCompactionPlan,
  clustering: readReplaceRequest,
  replacecommit: readReplaceRequest,
};
const readCommit: Reader = ({ timeline }, instant) => timeline.commitMetadata(instant);

export const unreadableInstant: Check = {
  rule: 'unreadable-instant',
  isQuick: true,
  async run(context) {
    const { timeline } = await context.table();
    const { readableBefore = '' } = context.input;
    const violations: Violation[] = [];
    // A savepoint has the time of its write, however much later it is made.
    const isNew = ({ state, time, action }: Instant): boolean =>
      state !== 'completed' || time >= readableBefore || action === 'savepoint';
    await mapConcurrent(
      CONCURRENCY,
      await inDoubt(context, timeline.instants.filter(isNew)),
      async (instant) => {
        const violation = await violationOf(context, instant);
        if (violation) violations.push(violation);
      },
    );
    return violations.sort((a, b) => compareText(a.subject, b.subject));
  },
};

/**
 * Returns the instants that still need reading. If the writes were already read, only the empty ones among
 * them remain, and one listing shows which those are.
 */
async function inDoubt(context: DiagnosticContext, instants: Instant[]): Promise<Instant[]> {
  if (!context.input.writesWereRead) return instants;
  const { storage, timeline } = await context.table();
  const files = await storage.list(timeline.layout.folder);
  const filled = new Set(files.filter(({ size }) => size > 0).map(({ name }) => name));
  return instants.filter((instant) => !(isWrite(instant) && filled.has(instant.files.completed ?? '')));
}

async function violationOf(context: DiagnosticContext, instant: Instant): Promise<Violation | undefined> {
  const table = await context.table();
  const isCompleted = instant.state === 'completed';
  const read = isCompleted ? (isWrite(instant) ? readCommit : readRecord) : PLAN_READERS[instant.action];
  if (!read || !(isCompleted || instant.files.requested)) return undefined;
  const path = table.timeline.pathOf(instant, isCompleted ? 'completed' : 'requested');
  const file = await table.storage.stat(path);
  if (!file || context.now - file.modifiedMs <= GRACE) return undefined;
  const fault = file.size > 0 && (await faultIn(DamagedFileError, () => read(table, instant, path)));
  if (fault === undefined) return undefined;
  if (!isCompleted && (await context.heartbeatOf(instant.time)).is === 'alive') return undefined;
  const evidence = `${fault ? fault.message : `${path} is empty`}. It was written ${describeDuration(context.now - file.modifiedMs)} ago.`;
  return { subject: path, evidence, cause: CAUSE, ...verdictOn(instant, path) };
}

function verdictOn(
  instant: Instant,
  path: string,
): Pick<Violation, 'severity' | 'summary' | 'remedy' | 'fix'> {
  const { action, state } = instant;
  if (state === 'completed' && isWrite(instant)) {
    return {
      severity: 'critical',
      summary: 'A completed write cannot be read.',
      remedy:
        'Its files count as committed, but nothing says which they are or what they replaced. Put the file back from a copy, or restore to a savepoint before it. Do not delete it.',
    };
  }
  if (state === 'completed') {
    return {
      severity: 'high',
      summary: 'A completed clean, rollback, restore or savepoint cannot be read.',
      remedy:
        'Put the file back from a copy. Without one, move all files of that instant out of the timeline while writers are paused, and run the doctor again.',
    };
  }
  if (action.endsWith('compaction')) {
    return {
      severity: 'critical',
      summary: 'A compaction plan cannot be read.',
      remedy:
        'Logs may be named after it, and would vanish with it. Put the file back from a copy. If no log or base file bears its time, move it out of the timeline while writers are paused.',
    };
  }
  return state === 'requested' && action !== 'restore'
    ? {
        severity: 'high',
        summary: 'A plan that nobody has begun cannot be read.',
        remedy: 'Set it aside. The next clean or rollback is planned afresh, from a full listing.',
        fix: { kind: 'set-aside', path },
      }
    : {
        severity: 'high',
        summary: 'A plan that was begun cannot be read.',
        remedy:
          'It may have deleted or written files. Move its files out of the timeline while writers are paused, and run the doctor again to see what it left.',
      };
}
