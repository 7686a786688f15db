import { fileGroupKey } from '../file-group/file-slice.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import { readReplaceRequest } from './replace-request.ts';

/** The file groups that a pending table service has claimed, or null if the instant is an ordinary write. */
export async function groupsClaimedBy(table: HudiTable, instant: Instant): Promise<string[] | null> {
  const claimed =
    instant.action === 'compaction' || instant.action === 'logcompaction'
      ? (await table.timeline.compactionPlan(instant)).operations
      : (await readReplaceRequest(table, instant))?.clustering?.groups.flatMap(({ slices }) => slices);
  return claimed?.map(({ partition, fileId }) => fileGroupKey(partition, fileId)) ?? null;
}
