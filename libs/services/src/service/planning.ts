import { ConflictError } from '@laketender/engine/run/other-writes';
import { logBytesOf, type FileGroup, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { tableForSchemaAt } from '@laketender/table-format/file-system-view/resolve-schema';
import { readSchemaHistory, versionAt } from '@laketender/table-format/table/schema-history';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { PLANNER_KEY, type ServiceKind } from '@laketender/table-format/transaction/service-kind';
import type { Execution } from './execution.ts';

const MIB = 1024 * 1024;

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
  const before = await reloadTable(table);
  const listed = await listFileGroups(before);
  return session.schedule(kind, async (fresh) => {
    const isUnchanged = JSON.stringify(fresh.timeline.instants) === JSON.stringify(before.timeline.instants);
    return makePlan(fresh, isUnchanged ? listed : await listFileGroups(fresh));
  });
}

/** Returns a plan's metrics, which Hudi reads if it runs the plan itself. */
export function metricsOf(slices: FileSlice[]): Record<string, number> {
  const sum = (of: (slice: FileSlice) => number): number =>
    slices.reduce((total, slice) => total + of(slice), 0);
  const logBytes = sum(logBytesOf);
  const baseBytes = sum(({ baseFile }) => baseFile?.size ?? 0);
  const read = Math.floor((logBytes + baseBytes) / MIB);
  const written = Math.floor((baseBytes || logBytes) / MIB);
  return {
    TOTAL_LOG_FILES: sum(({ logFiles }) => logFiles.length),
    TOTAL_LOG_FILES_SIZE: logBytes,
    TOTAL_IO_READ_MB: read,
    TOTAL_IO_WRITE_MB: written,
    TOTAL_IO_MB: read + written,
  };
}

/** Refuses a plan whose files must have a schema that the active timeline no longer holds. */
export async function refuseLaterSchema(table: HudiTable, plan: Instant): Promise<void> {
  if (!table.forHudi) await tableForSchemaAt(table, plan.time);
}

/**
 * Throws if a write dated before `time` has changed the schema since `read`. With schema-on-read, Hudi
 * assumes that a base file has the schema in force at its instant.
 */
export async function assertSameSchemaOnRead(now: HudiTable, read: HudiTable, time: string): Promise<void> {
  const since = versionAt(await readSchemaHistory(now), time)?.since;
  const isUnseen = now.timeline.completedWrites.some(
    (write) => BigInt(write.time) === since && !read.timeline.isCommitted(write.time),
  );
  if (!isUnseen) return;
  throw new ConflictError(
    `${now.storage.location}: ${time} was not committed, since the write ${since} has changed the schema.`,
  );
}
