import { openArchive } from '../archive/open-archive.ts';
import { takeInventory, type Inventory } from '../cleaning/inventory.ts';
import { parseBaseFileName, parseLogFileName } from '../file-group/file-name.ts';
import { listPartitions, type PartitionListing } from '../file-group/partitions.ts';
import { pathsNamedIn, vouchFor, type Vouch } from '../file-group/vouched-files.ts';
import { groupBy } from '../rollback/group-by.ts';
import { joinPath } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { LaketenderError } from '../errors.ts';

/** Every data file on storage, with who answers for it. */
export interface Census {
  listings: PartitionListing[];
  files: DataFile[];
}

export interface DataFile {
  kind: 'base' | 'log' | 'cdc';
  partition: string;
  name: string;
  path: string;
  fileId: string;
  instant: string;
  size: number;
  modifiedMs: number;
  /** A stray bears a committed instant, whose commit does not name it. An orphan bears one that never committed. */
  owner: 'commit' | 'pending' | 'stray' | 'orphan';
}

export async function takeCensus(table: HudiTable, partitions: string[] | undefined): Promise<Census> {
  const { storage } = table;
  const listings = partitions
    ? await Promise.all(
        partitions.map(async (partition) => ({ partition, files: await storage.list(partition) })),
      )
    : await listPartitions(storage);
  const vouch = vouchFor(table);
  const files: DataFile[] = [];
  for (const { partition, files: entries } of listings) {
    for (const { name, size, modifiedMs } of entries) {
      const log = parseLogFileName(name);
      const { fileId, instant } = log ?? parseBaseFileName(name) ?? {};
      if (fileId === undefined || instant === undefined) continue;
      const kind = log ? (log.isCdc ? 'cdc' : 'log') : 'base';
      const file = {
        kind,
        partition,
        name,
        path: joinPath(partition, name),
        fileId,
        instant,
        size,
        modifiedMs,
      } as const;
      files.push({ ...file, owner: await ownerOf(table, file, vouch) });
    }
  }
  await askArchive(table, files);
  return { listings, files };
}

/** Of two committed base files of one group and instant it takes the larger, so that the other rules can go on. */
export function inventoryOf(table: HudiTable, { listings, files }: Census): Promise<Inventory> {
  const leftOut = new Set(twinsAmong(files).flatMap((twins) => twins.slice(1).map(({ path }) => path)));
  const strays = new Set(files.filter(({ owner }) => owner === 'stray').map(({ path }) => path));
  const kept = listings.map(({ partition, files: entries }) => ({
    partition,
    files: entries.filter(({ name }) => !leftOut.has(joinPath(partition, name))),
  }));
  return takeInventory(table, kept, (partition, { name }) =>
    Promise.resolve(!strays.has(joinPath(partition, name))),
  );
}

/** The sets of committed base files that share a file id and an instant, each with its largest first. */
export function twinsAmong(files: DataFile[]): DataFile[][] {
  const bases = files.filter(({ kind, owner }) => kind === 'base' && owner === 'commit');
  return [...groupBy(bases, ({ partition, fileId, instant }) => `${partition}/${fileId}/${instant}`).values()]
    .filter((twins) => twins.length > 1)
    .map((twins) => twins.sort((a, b) => b.size - a.size));
}

async function ownerOf(
  { timeline, config }: HudiTable,
  file: Omit<DataFile, 'owner'>,
  vouch: Vouch,
): Promise<DataFile['owner']> {
  const { kind, partition, instant } = file;
  const write = timeline.writeAt(instant);
  if (write && write.state !== 'completed') return 'pending';
  // Before table version 8 a log bears its slice's instant, and only its blocks say who wrote it.
  const bearsItsWrite = kind === 'base' || Number(config.properties.get('hoodie.table.initial.version')) >= 8;
  if (!bearsItsWrite || kind === 'cdc') return 'commit';
  if (!timeline.isCommitted(instant)) return 'orphan';
  // An unreadable commit or metadata table has a finding of its own, and vouches for nothing either way.
  const isNamed = await Promise.resolve(vouch(partition, file)).catch((error: unknown) => {
    if (!(error instanceof LaketenderError)) throw error;
  });
  return isNamed === false ? 'stray' : 'commit';
}

/**
 * Once a commit is archived, the metadata table vouches for its files, but that may be the one that is wrong. So
 * only the archived commit itself makes a stray of a file, and it also tells twins apart.
 */
async function askArchive(table: HudiTable, files: DataFile[]): Promise<void> {
  const inDoubt = [...files.filter(({ owner }) => owner === 'stray'), ...twinsAmong(files).flat()];
  const byTime = groupBy(
    inDoubt.filter(({ instant }) => table.timeline.isArchived(instant)),
    ({ instant }) => instant,
  );
  if (byTime.size === 0) return;
  for (const file of [...byTime.values()].flat()) file.owner = 'commit';
  const isWanted = (first: string, last: string): boolean =>
    [...byTime.keys()].some((time) => time >= first && time <= last);
  for await (const { time, commit } of openArchive(table).scan({ isWanted, withCommits: true })) {
    const named = commit && byTime.has(time) ? pathsNamedIn(commit) : undefined;
    for (const file of named ? (byTime.get(time) ?? []) : [])
      if (!named?.has(file.path)) file.owner = 'stray';
  }
}
