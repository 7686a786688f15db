import { readCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf } from '@laketender/table-format/instants/clean-plan';
import { isSigned, timesNotedAsOurs } from '@laketender/table-format/instants/signature';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { withLateWrites } from '../cleaning/late-writes.ts';
import type { Retention } from '../cleaning/retention.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from './diagnostic-context.ts';
import { HOUR } from './durations.ts';

export interface CleanerPolicy {
  keepCommits?: number | undefined;
  keepHours?: number | undefined;
}

export interface LastClean {
  instant: Instant;
  /** Empty for a clean by versions. */
  boundary: string;
  isOurs: boolean;
  /** The clean's policy, as far as it can be inferred from the boundary. */
  policy: CleanerPolicy | null;
}

/**
 * Returns the declared cleaner policy, or else the one inferred from the last clean, or else Hudi's default.
 */
export async function cleanerPolicyOf(context: DiagnosticContext): Promise<CleanerPolicy> {
  const { keepCommits, keepHours } = context.input;
  if ((keepCommits ?? keepHours) !== undefined) return { keepCommits, keepHours };
  return (await lastCleanOf(context))?.policy ?? { keepCommits: DOCTOR_DEFAULTS.keepCommits };
}

export async function lastCleanOf(context: DiagnosticContext): Promise<LastClean | null> {
  const table = await context.table();
  const instant = cleansOf(table).findLast(({ state }) => state === 'completed');
  const done = instant && (await readCleanMetadata(table, instant));
  if (!instant || !done) return null;
  const boundary = done.earliestCommitToRetain;
  const isOurs = isSigned(done.extraMetadata) || (await timesNotedAsOurs(table.storage)).has(instant.time);
  if (boundary === '') return { instant, boundary, isOurs, policy: null };
  const kept = table.timeline.completedWrites.filter(({ time }) => time >= boundary && time < instant.time);
  const policy =
    done.partitions[0]?.policy === 'KEEP_LATEST_BY_HOURS'
      ? { keepHours: Math.ceil((wallTimeOf(instant.time) - wallTimeOf(boundary)) / HOUR) }
      : { keepCommits: Math.max(1, kept.length) };
  return { instant, boundary, isOurs, policy };
}

/**
 * Converts a cleaner policy to a `Retention`. `from` is a consumer's checkpoint, if the cleaner respects one.
 */
export async function retentionUnder(
  context: DiagnosticContext,
  { keepCommits: commits, keepHours: hours }: CleanerPolicy,
  from?: string,
): Promise<Retention> {
  if (hours === undefined)
    return { policy: 'KEEP_LATEST_COMMITS', commits: commits ?? DOCTOR_DEFAULTS.keepCommits, from };
  const wallNow = context.now + (await context.clock()).offsetMs(context.now);
  return withLateWrites(await context.table(), {
    policy: 'KEEP_LATEST_BY_HOURS',
    hours,
    wallNow,
    commits,
    from,
  });
}
