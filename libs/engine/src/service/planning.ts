import * as format from '@laketender/table-format';
import type { FileGroup, FileSlice, HudiTable, Instant, ServiceKind } from '@laketender/table-format';
import type { Execution } from './execution.ts';

const MIB = 1024 * 1024;
export const { PLANNER_KEY } = format;

export function plannerOf(extraMetadata: Record<string, string>): 'laketender' | 'writer' {
  return PLANNER_KEY in extraMetadata ? 'laketender' : 'writer';
}

/** Listing a large table takes long, so it is done under the lock only if the timeline has moved. */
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

/** Hudi reads these, should it be the one to run the plan. */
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

/** With schema-on-read, Hudi takes a base file to have the schema of its instant, and we write the newest. */
export async function refuseLaterSchema(table: HudiTable, plan: Instant): Promise<void> {
  const since = (await format.schemaOnReadOf(table))?.since ?? '';
  if (table.forHudi || since <= plan.time) return;
  throw new format.UnsupportedError(
    `${table.storage.location}: schema-on-read changed the schema at ${since}, after the plan ` +
      `${plan.time} was made. Let Hudi run that plan.`,
  );
}
