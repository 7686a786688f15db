import type { HudiTable } from '../table/hudi-table.ts';
import { compareText } from '../timeline/instant.ts';
import { identityOf, type ArchivedInstant } from './archive.ts';
import { openArchive } from './open-archive.ts';

export interface ArchivedRange {
  /** Neither bound is included, so the last time of one page is the bound of the next. */
  after?: string | undefined;
  before?: string | undefined;
  /** The maximum number of instants to return. By default there is no limit. */
  limit?: number | undefined;
  newestFirst?: boolean | undefined;
  /** Whether to read the commit metadata of each write too. */
  withCommits?: boolean | undefined;
}

/**
 * Reads a table's archived instants, each once, by default oldest first. Instants that are still active are
 * left out.
 */
export async function readArchivedInstants(
  table: HudiTable,
  range: ArchivedRange = {},
): Promise<ArchivedInstant[]> {
  const { limit = Infinity, newestFirst = false, withCommits = false } = range;
  let { after, before } = range;
  const isWanted = (first: string, last: string): boolean =>
    (after === undefined || last > after) && (before === undefined || first < before);
  const active = new Set(table.timeline.instants.map(identityOf));
  let found = new Map<string, ArchivedInstant>();
  const sorted = (): ArchivedInstant[] =>
    [...found.values()].sort((a, b) => (newestFirst ? -1 : 1) * compareText(a.time, b.time));

  for await (const instant of openArchive(table).scan({ isWanted, withCommits, newestFirst })) {
    if (!isWanted(instant.time, instant.time) || active.has(identityOf(instant))) continue;
    found.set(identityOf(instant), instant);
    if (found.size <= 2 * limit) continue;
    // The page is full, so nothing beyond it need be read or kept.
    const all = sorted();
    if (newestFirst) after = all[limit]?.time;
    else before = all[limit]?.time;
    found = new Map(all.slice(0, limit).map((each) => [identityOf(each), each]));
  }
  return sorted().slice(0, limit);
}
