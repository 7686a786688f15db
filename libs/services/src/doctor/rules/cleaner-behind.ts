import { describeBytes } from '@laketender/common/sizes';
import { joinPath } from '@laketender/storage/storage';
import { cleansOf } from '@laketender/table-format/instants/clean-plan';
import { obsoleteSlices, type ObsoleteSlice } from '../../cleaning/obsolete-slices.ts';
import { boundaryOf } from '../../cleaning/retention.ts';
import { cleanerPolicyOf, lastCleanOf, retentionUnder, type CleanerPolicy } from '../cleaner-policy.ts';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { HOUR } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

const WINDOWS = 3;

export const cleanerBehind: Check = {
  rule: 'cleaner-behind',
  isQuick: false,
  async run(context) {
    const inventory = await context.inventory();
    const { table } = inventory;
    // A pending clean is either running or stalled, and neither is this rule's concern.
    if (cleansOf(table).some(({ state }) => state !== 'completed')) return [];
    const policy = await cleanerPolicyOf(context);
    const retention = await retentionUnder(context, policy, context.slowestCheckpoint);
    const obsolete = obsoleteSlices(inventory, retention);
    const last = await lastCleanOf(context);
    const missed = obsolete.filter(({ supersededAt }) => supersededAt < (last?.boundary ?? ''));
    const finding = (summary: string, slices: ObsoleteSlice[], cause: string): Violation[] => [
      {
        subject: 'cleaner',
        severity: 'medium',
        summary,
        evidence: describe(slices),
        cause,
        remedy: 'Clean, from a full listing. Savepoints and the inputs of pending plans are spared.',
        fix: { kind: 'clean' },
      },
    ];
    if (missed.length > 0) {
      const cause = `The clean ${last?.instant.time} left them. Hudi's incremental cleaner looks only at partitions written since its last run, and does not retry a delete that failed.`;
      return finding('Files that could be deleted have outlived the last clean.', missed, cause);
    }
    if (obsolete.length === 0 || !(await isLongOverdue(context, policy, last?.instant.time ?? ''))) return [];
    const { heldBy } = boundaryOf(table.timeline, retention);
    const cause =
      heldBy && heldBy !== 'reader'
        ? `The ${heldBy.action} ${heldBy.time} is pending, and holds cleaning back.`
        : 'Nothing cleans this table.';
    return finding(`There has been no clean for ${WINDOWS} times the retention.`, obsolete, cause);
  },
};

async function isLongOverdue(
  context: DiagnosticContext,
  { keepCommits = 0, keepHours = 0 }: CleanerPolicy,
  since: string,
): Promise<boolean> {
  const writes = (await context.table()).timeline.completedWrites.filter(({ time }) => time > since);
  const [first] = writes;
  if (!first || writes.length <= WINDOWS * keepCommits) return false;
  return keepHours === 0 || (await context.ageOfInstant(first)) > WINDOWS * keepHours * HOUR;
}

function describe(slices: ObsoleteSlice[]): string {
  const files = slices.flatMap(({ partition, files: all }) =>
    all.map(({ name, size }) => ({ path: joinPath(partition, name), size })),
  );
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return `Superseded files: ${files.length.toLocaleString('en')}, of ${describeBytes(bytes)}, such as ${files[0]?.path}.`;
}
