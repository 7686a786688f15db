import { joinPath, type Storage } from '@laketender/storage/storage';
import { listPartitions, type PartitionListing } from '../file-group/partitions.ts';
import type { RollbackFiles } from '../instants/rollback-files.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { LogScanner } from './log-contents.ts';
import { readMarkers } from './marked-files.ts';
import type { RollbackTarget } from './targets.ts';
import { rollbackFilesIn, type DataLog, type RollbackFilesQuery } from './undone-files.ts';

/**
 * Finds what failed writes have left, by their markers and by listing. The whole table is listed once. After
 * that, only partitions in which a write has shown up are listed again, since a marker comes before each new
 * file.
 */
export class RollbackFileFinder {
  readonly scanner: LogScanner;
  readonly storage: Storage;
  private readonly touched = new Map<string, Set<string>>();
  private everything: Promise<PartitionListing[]> | undefined;

  constructor(storage: Storage) {
    this.storage = storage;
    this.scanner = new LogScanner(storage);
  }

  async rollbackFilesOf(table: HudiTable, target: RollbackTarget): Promise<RollbackFiles> {
    const { files: marked } = await readMarkers(this.storage, target.time);
    const query = await queryFor(table, target, marked);
    const partitions = this.touched.get(target.time) ?? (await this.partitionsWith(query));
    this.touched.set(target.time, partitions);
    for (const { partition } of marked) partitions.add(partition);
    const listings: PartitionListing[] = [];
    for (const partition of partitions)
      listings.push({ partition, files: await this.storage.list(partition) });
    return rollbackFilesIn(listings, this.scanner, query);
  }

  private async partitionsWith(query: RollbackFilesQuery): Promise<Set<string>> {
    const listings = await (this.everything ??= listPartitions(this.storage));
    const { files, slices } = await rollbackFilesIn(listings, this.scanner, query);
    return new Set([...files, ...slices].map(({ partition }) => partition));
  }
}

async function queryFor(
  { storage, timeline, config }: HudiTable,
  { time, action, kind, instant }: RollbackTarget,
  marked: { partition: string; name: string }[],
): Promise<RollbackFilesQuery> {
  const writesBlocks =
    !config.features.logs.namedAfterWrite && ['deltacommit', 'logcompaction'].includes(action);
  const paths = new Set(marked.map(({ partition, name }) => joinPath(partition, name)));
  // Before Hudi 0.15, a marker names a log's file group and not the log.
  const groups = new Set(
    marked.map(({ partition, name }) => joinPath(partition, /[^._]+/.exec(name)?.[0] ?? '')),
  );
  const requested = instant && (await storage.stat(timeline.pathOf(instant, 'requested')));
  const since = marked.length > 0 && requested ? requested.modifiedMs : -Infinity;
  const pathOf = ({ partition, name }: DataLog): string => joinPath(partition, name);
  return {
    isUndone: (other) => other === time,
    takesLogs: kind !== 'compaction',
    isSuspect: (log) =>
      writesBlocks && (log.modifiedMs >= since || groups.has(joinPath(log.partition, log.fileId))),
    markedBy: (log) => (paths.has(pathOf(log)) ? time : undefined),
  };
}
