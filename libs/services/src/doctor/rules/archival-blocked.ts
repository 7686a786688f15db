import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { chooseInstants } from '../../archiver/choose-instants.ts';
import {
  deltaCommitsSinceCompaction,
  pendingLimit,
  savepointLimit,
  type ArchivalLimit,
} from '../../archiver/limits.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from '../diagnostic-context.ts';
import type { Check, Violation } from '../violation.ts';

/** Three times Hudi's default for `hoodie.metadata.compact.max.delta.commits`. */
const MAX_DELTA_COMMITS = 30;
/** Writers fail once the metadata table has over 1,000 delta commits. */
const CRITICAL = 800;

type Advice = Pick<Violation, 'remedy' | 'fix'>;

const ARCHIVE: Advice = {
  remedy: 'Archive, and give the table a profile that goes on doing so.',
  fix: { kind: 'archive', first: null },
};
const COMPACT_METADATA: Advice = {
  remedy: 'Compact the metadata table, then archive.',
  fix: { kind: 'archive', first: 'compact-metadata' },
};
const ADVICE: Partial<Record<ArchivalLimit['rule'], Advice>> = {
  pending: {
    remedy:
      'Finish that instant or roll it back, as the findings abandoned-write and stalled-service say. Then archive.',
  },
  savepoint: {
    remedy:
      'Delete that savepoint if you no longer need it, then archive. Laketender never deletes one by itself.',
  },
  'metadata-table': COMPACT_METADATA,
  'replaced-files': { remedy: 'Clean, then archive.', fix: { kind: 'archive', first: 'clean' } },
  consumer: { remedy: 'Let that consumer catch up, or remove its checkpoint.' },
  cleaner: { remedy: 'Retain less, or commit less often.' },
};

export const archivalBlocked: Check = {
  rule: 'archival-blocked',
  isQuick: true,
  // The check depends only on a timeline's length, so one reading is enough.
  isSteady: true,
  async run(context) {
    const { keepMax = DOCTOR_DEFAULTS.keepMax, keepHours } = context.input;
    const { timeline } = await context.table();
    const metadata = await context.metadata();
    const writes = timeline.completedWrites.length;
    const unfolded = metadata ? deltaCommitsSinceCompaction(metadata.timeline).length : 0;
    const violations: Violation[] = [];
    if (unfolded > MAX_DELTA_COMMITS) {
      const pending = pendingLimit(timeline);
      violations.push({
        subject: 'metadata',
        severity: unfolded > CRITICAL ? 'critical' : 'high',
        summary:
          'The metadata table is not being compacted, and writes fail once it has 1,000 delta commits.',
        evidence: `It has ${unfolded} delta commits since its last compaction.`,
        cause: pending
          ? `Hudi does not compact it past a pending instant, and ${pending.why}.`
          : 'No writer compacts it.',
        ...((pending && ADVICE.pending) ?? COMPACT_METADATA),
      });
    }
    if (writes > 2 * keepMax) {
      const root = await rootOf(context, keepMax);
      const isChosen = root?.rule === 'consumer' || (root?.rule === 'cleaner' && keepHours !== undefined);
      violations.push({
        subject: 'timeline',
        severity: isChosen ? 'information' : writes > CRITICAL ? 'critical' : 'high',
        summary: 'The active timeline keeps growing, which slows every reader and writer.',
        evidence: `It has ${writes} completed writes, and archival should keep at most ${keepMax}.`,
        cause: root ? `Archival is held back, since ${root.why}.` : 'Nothing archives this table.',
        ...((root && ADVICE[root.rule]) ?? ARCHIVE),
      });
    }
    return violations;
  },
};

/**
 * Finds the limit that keeps the timeline too long. A pending instant comes first, since it causes the other
 * limits.
 */
async function rootOf(context: DiagnosticContext, keepMax: number): Promise<ArchivalLimit | null> {
  const table = await context.table();
  const { timeline } = table;
  const firstKept = timeline.completedWrites.at(-keepMax)?.time ?? '';
  const now = instantTimeOf(context.now + (await context.clock()).offsetMs(context.now));
  const retention = {
    keepMin: keepMax,
    keepMax,
    keepHours: context.input.keepHours,
    keepFrom: context.slowestCheckpoint,
  };
  return (
    [pendingLimit(timeline), savepointLimit(timeline)].find((limit) => limit && limit.time < firstKept) ??
    (await chooseInstants(table, await context.metadata(), retention, now)).heldBy
  );
}
