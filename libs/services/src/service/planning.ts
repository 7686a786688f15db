import { ConflictError } from '@laketender/engine/run/other-writes';
import { logBytesOf, type FileGroup, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { tableForSchemaAt } from '@laketender/table-format/file-system-view/resolve-schema';
import { readSchemaHistory, versionAt } from '@laketender/table-format/table/schema-history';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { PlanMaker } from '@laketender/table-format/transaction/plan';
import { PLANNER_KEY, type ServiceKind } from '@laketender/table-format/transaction/service-kind';
import type { Execution } from './execution.ts';

const MIB = 1024 * 1024;

export function plannerOf(extraMetadata: Record<string, string>): 'laketender' | 'writer' {
  return PLANNER_KEY in extraMetadata ? 'laketender' : 'writer';
}

/** A table's file groups, and the table as it was when they were listed. */
export interface Listed {
  table: HudiTable;
  groups: FileGroup[];
}

/**
 * Returns a plan maker for use under the lock, which gives `makePlan` the table's file groups. Listing a large
 * table is slow, so it is done now, and repeated under the lock only if the timeline has changed. `earlier` saves
 * even the first listing if the timeline is still the same.
 */
export async function planningFromListing<Plan>(
  table: HudiTable,
  makePlan: (fresh: HudiTable, groups: FileGroup[]) => Promise<Plan | null>,
  earlier?: Listed,
): Promise<PlanMaker<Plan>> {
  const listed = await listedAt(await reloadTable(table), earlier);
  return async (fresh) => makePlan(fresh, (await listedAt(fresh, listed)).groups);
}

async function listedAt(table: HudiTable, earlier: Listed | undefined): Promise<Listed> {
  const isUnchanged =
    JSON.stringify(table.timeline.instants) === JSON.stringify(earlier?.table.timeline.instants);
  return { table, groups: earlier && isUnchanged ? earlier.groups : await listFileGroups(table) };
}

/** Schedules the plan that `makePlan` builds from the table's file groups. */
export async function scheduleFromListing<Plan>(
  { table, session }: Execution,
  kind: ServiceKind<Plan>,
  makePlan: (fresh: HudiTable, groups: FileGroup[]) => Promise<Plan | null>,
): Promise<string | null> {
  return session.schedule(kind, await planningFromListing(table, makePlan));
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
