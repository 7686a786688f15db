import { readContainer } from '../avro/container.ts';
import { errorCodeOf } from '../errors.ts';
import { parseBaseFileName, parseLogFileName, SERVICE_LOG_VERSION } from '../file-group/file-name.ts';
import { assertInside, joinPath, type Storage } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import type { ServiceKind } from './service-kind.ts';

// What an attempt at a plan leaves on storage, whether it is ours or Hudi's.

export const HEARTBEAT_FOLDER = '.hoodie/.heartbeat';

/** What a heartbeat holds that we gave to a write which keeps none. It says nothing of that write's life. */
export const STAND_IN_HEARTBEAT = Buffer.from('laketender: stand-in');

export function heartbeatPathOf(time: string): string {
  return joinPath(HEARTBEAT_FOLDER, time);
}

/** The partitions in which an attempt at this plan can write. */
export async function partitionsOf(table: HudiTable, kind: ServiceKind, instant: Instant): Promise<string[]> {
  const partitions = [...new Set(await kind.output?.partitionsOf(table, instant))];
  for (const partition of partitions) assertInside(table.storage.location, partition);
  return partitions;
}

/** Other logs with a plan's time are, on table version 6, those of writes that were made while it was pending. */
export function isOutputOf(time: string, fileName: string): boolean {
  const log = parseLogFileName(fileName);
  const file = log?.isCdc || log?.version === SERVICE_LOG_VERSION ? log : parseBaseFileName(fileName);
  return file?.instant === time;
}

/** The paths of an instant's data files, by listing, which also finds those that have no marker. */
export async function outputOf(storage: Storage, time: string, partitions: string[]): Promise<string[]> {
  const paths: string[] = [];
  for (const partition of partitions) {
    for (const name of await storage.listNames(partition)) {
      if (isOutputOf(time, name)) paths.push(joinPath(partition, name));
    }
  }
  return paths;
}

/** The files of Hudi's unfinished rollbacks of an instant, each one's inflight file before its plan. */
export async function pendingRollbackFiles(
  { storage, timeline }: HudiTable,
  time: string,
): Promise<string[]> {
  const paths: string[] = [];
  for (const instant of timeline.instants) {
    if (instant.action !== 'rollback' || instant.state === 'completed' || instant.time < time) continue;
    const planPath = timeline.pathOf(instant, 'requested');
    if ((await rollbackTargetOf(storage, planPath)) !== time) continue;
    paths.push(...(instant.state === 'inflight' ? [timeline.pathOf(instant)] : []), planPath);
  }
  return paths;
}

async function rollbackTargetOf(storage: Storage, planPath: string): Promise<string | undefined> {
  try {
    const bytes = await storage.read(planPath);
    // Hudi drops a plan that is empty, as it does one that is gone.
    if (bytes.length === 0) return undefined;
    const plan = readContainer(bytes, storage.describe(planPath));
    return (plan as { instantToRollback?: { commitTime?: string } | null }).instantToRollback?.commitTime;
  } catch (error) {
    if (errorCodeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
