import { readContainer } from '../avro/container.ts';
import { ROLLBACK_METADATA } from '../instants/rollback-records.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** The time of the first completed rollback of an instant. */
export async function rollbackThatUndid(
  { storage, timeline }: HudiTable,
  time: string,
): Promise<string | undefined> {
  for (const instant of timeline.instants) {
    if (instant.action !== 'rollback' || instant.state !== 'completed' || instant.time <= time) continue;
    const path = timeline.pathOf(instant);
    const bytes = await storage.read(path);
    if (bytes.length === 0) continue;
    const { commitsRollback } = readContainer(bytes, storage.describe(path), ROLLBACK_METADATA) as {
      commitsRollback?: string[];
    };
    if (commitsRollback?.includes(time)) return instant.time;
  }
  return undefined;
}
