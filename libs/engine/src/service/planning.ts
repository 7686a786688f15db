import * as format from '@laketender/table-format';
import type { FileGroup, FileSlice, HudiTable, Instant, ServiceKind } from '@laketender/table-format';
import type { Execution } from './execution.ts';

const MIB = 1024 * 1024;
export const { PLANNER_KEY } = format;

export function plannerOf(extraMetadata: Record<string, string>): 'laketender' | 'writer' {
  return PLANNER_KEY in extraMetadata ? 'laketender' : 'writer';
}

/**
 * Schedules the plan that `makePlan` builds from the table's file groups. Listing a large table is slow, so
 * it is repeated under the lock only if the timeline has changed.
 */
export async function scheduleFromListing<Plan>(
  { table, session }: Execution,
  kind: ServiceKind<Plan>,
  makePlan: (fresh: HudiTable, groups: FileGroup[]) => Promise<Plan | null>,
): Promise<string | null> {
  const before = await format.reloadTable(table);
  const listed = await format.listFileGroups(before);
  return session.schedule(kind, async (fresh) => {
    const isUnchanged = JSON.stringify(fresh.timeline.instants) === JSON.stringify(before.timeline.instants);
    return makePlan(fresh, isUnchanged ? listed : await format.listFileGroups(fresh));
  });
}

/** Returns a plan's metrics, which Hudi reads if it runs the plan itself. */
export function metricsOf(slices: FileSlice[]): Record<string, number> {
  const sum = (of: (slice: FileSlice) => number): number =>
    slices.reduce((total, slice) => total + of(slice), 0);
  const [logBytes, baseBytes] = [sum(format.logBytesOf), sum(({ baseFile }) => baseFile?.size ?? 0)];
  const [read, written] = [
    Math.floor((logBytes + baseBytes) / MIB),
    Math.floor((baseBytes || logBytes) / MIB),
  ];
  return {
    TOTAL_LOG_FILES: sum(({ logFiles }) => logFiles.length),
    TOTAL_LOG_FILES_SIZE: logBytes,
    TOTAL_IO_READ_MB: read,
    TOTAL_IO_WRITE_MB: written,
    TOTAL_IO_MB: read + written,
  };
}

/**
 * Refuses a plan that is older than the last schema-on-read change. Hudi assumes that a base file has the
 * schema in force at its instant, but the native engine writes the newest schema.
 */
export async function refuseLaterSchema(table: HudiTable, plan: Instant): Promise<void> {
  const since = (await format.schemaOnReadOf(table))?.since ?? '';
  if (table.forHudi || since <= plan.time) return;
  throw new format.UnsupportedError(
    `${table.storage.location}: schema-on-read changed the schema at ${since}, after the plan ` +
      `${plan.time} was made. Let Hudi run that plan.`,
  );
}
