import { randomUUID } from 'node:crypto';
import { bucketOfFile } from '@laketender/table-format/record/bucket';
import { totalsOfSlice } from '../run/file-totals.ts';
import { constants, ROUTING_TASK, type Routing } from './routing.ts';

export interface Sizing {
  fileBytes: number;
  /** A file group of this size or more takes no new keys. */
  smallFileBytes?: number | undefined;
  /** An approximate upper bound on the size of a row in a base file. */
  rowBytes: number;
  /** Whether the file group may be rewritten to take new keys. */
  isOpen(partition: string, fileId: string): boolean;
}

/** As in Hudi: a file of 100 MB or more is not rewritten for the sake of the 20 MB that it lacks. */
const SMALL_SHARE = 100 / 120;

/**
 * Assigns each new key to a file group: first to its partition's small groups, smallest first, and then to
 * new groups. Returns the number of new keys.
 */
export async function placeInserts(routing: Routing, sizing: Sizing): Promise<number> {
  const { db, targets } = routing;
  await db.run(
    ROUTING_TASK,
    `CREATE OR REPLACE TEMP TABLE newcomers AS SELECT *, row_number() OVER (PARTITION BY part ORDER BY key) AS number
     FROM (SELECT DISTINCT scope, key, part FROM events ANTI JOIN places USING (key, part) WHERE NOT is_delete)`,
  );
  const rooms = freeSpaceByPartition(routing, sizing);
  const shares: [partition: string, after: number, last: number, grp: number][] = [];
  let total = 0;
  for (const row of await db.run(
    ROUTING_TASK,
    'SELECT part, count(*)::INTEGER FROM newcomers GROUP BY ALL ORDER BY ALL',
  )) {
    const [partition, count] = row as [string, number];
    const open = (): { grp: number; bytes: number } => ({
      grp: targets.push({ partition, fileId: newFileId(), stored: null, takesInserts: true }) - 1,
      bytes: sizing.fileBytes,
    });
    for (let placed = 0; placed < count;) {
      const { grp, bytes } = rooms.get(partition)?.pop() ?? open();
      targets[grp]!.takesInserts = true;
      shares.push([partition, placed, (placed += Math.max(1, Math.floor(bytes / sizing.rowBytes))), grp]);
    }
    total += count;
  }
  if (total === 0) return 0;
  await db.run(
    ROUTING_TASK,
    `INSERT INTO places BY NAME SELECT scope, key, part, grp FROM newcomers
     JOIN ${constants('shares(share_part, after, last, grp)', shares)} ON part = share_part AND number > after AND number <= last`,
  );
  return total;
}

/**
 * Lists each partition's small file groups with their free bytes, most free last. Logs change rows and add
 * none, so their size does not count.
 */
function freeSpaceByPartition(
  { targets }: Routing,
  sizing: Sizing,
): Map<string, { grp: number; bytes: number }[]> {
  const rooms = new Map<string, { grp: number; bytes: number }[]>();
  for (const [grp, { partition, fileId, stored }] of targets.entries()) {
    const size = stored ? (stored.slice.baseFile?.size ?? totalsOfSlice(stored.slice).bytes) : Infinity;
    if (
      size >= (sizing.smallFileBytes ?? sizing.fileBytes * SMALL_SHARE) ||
      !sizing.isOpen(partition, fileId)
    )
      continue;
    if (!rooms.has(partition)) rooms.set(partition, []);
    rooms.get(partition)!.push({ grp, bytes: sizing.fileBytes - size });
  }
  for (const list of rooms.values()) list.sort((a, b) => a.bytes - b.bytes);
  return rooms;
}

function newFileId(): string {
  const fileId = `${randomUUID()}-0`;
  return Number.isNaN(bucketOfFile(fileId)) ? fileId : newFileId();
}
