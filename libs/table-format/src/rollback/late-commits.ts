import type { MetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { rollbackThatUndid } from './completed-rollbacks.ts';

/**
 * The writes that tried to commit after they were rolled back. Hudi commits to the metadata table before it finds its
 * instant gone, so a writer that was only frozen fails, and leaves its deleted files listed there.
 */
export async function lateCommitsOf(table: HudiTable, metadata: MetadataTable | null): Promise<string[]> {
  const { timeline } = table;
  const known = new Set(timeline.instants.map(({ time }) => time));
  const late: string[] = [];
  for (const { time, action } of metadata?.timeline.instants ?? []) {
    if (action !== 'deltacommit' || known.has(time) || timeline.isArchived(time)) continue;
    if (await rollbackThatUndid(table, time)) late.push(time);
  }
  return late;
}
