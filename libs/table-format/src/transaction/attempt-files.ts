import { errorCodeOf } from '@laketender/common/errors';
import { assertInside, joinPath, type Storage } from '@laketender/storage/storage';
import { readContainer } from '../avro/container.ts';
import { parseBaseFileName, parseLogFileName, SERVICE_LOG_VERSION } from '../file-group/file-name.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import type { ServiceKind } from './service-kind.ts';

// Finds the files that an attempt at a plan leaves on storage, whether the attempt is ours or Hudi's.

/** The partitions in which an attempt at this plan can write. */
export async function partitionsOf(table: HudiTable, kind: ServiceKind, instant: Instant): Promise<string[]> {
  const partitions = [...new Set(await kind.output?.partitionsOf(table, instant))];
  for (const partition of partitions) assertInside(table.storage.location, partition);
  return partitions;
}

/**
 * Whether a file is output of the plan at `time`: a base file, a CDC log or a service's own log. On table
 * version 6, other logs with the plan's time belong to writes that were made while the plan was pending.
 */
export function isOutputOf(time: string, fileName: string): boolean {
  const log = parseLogFileName(fileName);
  const file = log?.isCdc || log?.version === SERVICE_LOG_VERSION ? log : parseBaseFileName(fileName);
  return file?.instant === time;
}

/**
 * Returns the paths of an instant's data files. It lists the partitions, and so also finds files without a
 * marker.
 */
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
    // Hudi ignores a rollback whose plan is empty or missing.
    if (bytes.length === 0) return undefined;
    const plan = readContainer(bytes, storage.describe(planPath));
    return (plan as { instantToRollback?: { commitTime?: string } | null }).instantToRollback?.commitTime;
  } catch (error) {
    if (errorCodeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
