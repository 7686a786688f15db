import { fileNameOf } from '@laketender/storage/storage';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Retention } from './retention.ts';

const HOUR = 3_600_000;

/**
 * Table version 6 has no completion times, and a plan can complete hours after its request. So on that
 * version, the modification time of an instant's completed file decides whether it is within the retained
 * hours.
 */
export async function withLateWrites(
  { storage, timeline }: HudiTable,
  retention: Retention,
): Promise<Retention> {
  if (retention.policy !== 'KEEP_LATEST_BY_HOURS' || timeline.layout.hasCompletionTimes) return retention;
  const since = storage.now() - retention.hours * HOUR;
  const files = await storage.list(timeline.layout.folder);
  const recent = new Set(files.filter(({ modifiedMs }) => modifiedMs > since).map(({ name }) => name));
  const firstLate = timeline.completedWrites.find((write) => recent.has(fileNameOf(timeline.pathOf(write))));
  return { ...retention, firstLate };
}
