import { MARKERS_ROOT } from '../file-group/markers.ts';
import type { MetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { rollbackThatUndid } from './completed-rollbacks.ts';

/**
 * Returns the writes that tried to commit after they were rolled back. Hudi commits to the metadata table
 * before it notices that its instant is gone. So a writer that was only frozen fails, but leaves its deleted
 * files listed in the metadata table. Hudi 1.2 leaves only logs and their markers, which would count as
 * committed once they are older than the active timeline.
 */
export async function lateCommitsOf(table: HudiTable, metadata: MetadataTable | null): Promise<string[]> {
  const { timeline } = table;
  if (!metadata || !timeline.instants.some(({ action }) => action === 'rollback')) return [];
  const known = new Set(timeline.instants.map(({ time }) => time));
  const candidates = new Set([
    ...metadata.timeline.instants.filter(({ action }) => action === 'deltacommit').map(({ time }) => time),
    ...(await metadata.storage.listNames(MARKERS_ROOT)),
  ]);
  const late: string[] = [];
  for (const time of candidates) {
    if (known.has(time) || timeline.isArchived(time)) continue;
    if (await rollbackThatUndid(table, time)) late.push(time);
  }
  return late;
}
