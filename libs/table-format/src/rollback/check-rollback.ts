import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { parseLogFileName } from '../file-group/file-name.ts';
import type { RollbackFiles } from '../instants/rollback-files.ts';
import { openMetadataTable, type MetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { completedActionOf, type Instant } from '../timeline/instant.ts';
import { pendingRollbackFiles } from '../transaction/attempt-files.ts';
import type { LogScanner } from './log-contents.ts';
import type { RollbackTarget } from './targets.ts';
import { isOutstanding } from './undone-files.ts';

const BUCKET_INDEX = '.hoodie/.bucket_index';

/** Refuses a rollback that could delete committed rows, or leave an index wrong. It writes nothing. */
export async function checkRollback(
  table: HudiTable,
  target: RollbackTarget,
  rollbackFiles: RollbackFiles,
  scanner: LogScanner,
): Promise<void> {
  const { time, instant } = target;
  const { storage, timeline } = table;
  const metadata = await openMetadataTable(table);
  const refuse = (cause: string, Refusal = RefusedError): never => {
    throw new Refusal(`${storage.location}: ${time} cannot be rolled back, since ${cause}.`);
  };
  if (timeline.instantAt(time, 'savepoint')) refuse('it has a savepoint. Delete that first');
  // A rollback deletes the instant last. So if the instant is gone and its files remain, it may have
  // completed.
  if (
    !instant &&
    timeline.isArchived(time) &&
    (isOutstanding(rollbackFiles) || metadata?.timeline.writeAt(time))
  ) {
    refuse('it is older than the active timeline, so its files may be those of a commit that was archived');
  }
  if (!table.forHudi && (await changesBuckets(table, target)))
    refuse('it changes the buckets of the index, which is not supported', UnsupportedError);
  for (const file of rollbackFiles.files) {
    if (table.config.features.logs.namedAfterWrite || parseLogFileName(file.name)?.isCdc !== false) continue;
    const other = [...(await scanner.contentsOf(file)).written].find(
      (t) => t !== time && timeline.isCommitted(t),
    );
    if (other) refuse(`its log ${joinPath(file.partition, file.name)} holds rows of the commit ${other}`);
  }
  if (!metadata) return;
  // The blocks of Hudi's unfinished rollback are newer than the metadata table's newest instant, and would
  // hide the blocks that we write.
  if (
    !table.forHudi &&
    table.config.features.metadataTable.stopsAtNewerBlocks &&
    (await pendingRollbackFiles(metadata, time)).length > 0
  ) {
    refuse(
      "Hudi's own rollback of it in the metadata table was cut short, and only Hudi can finish that",
      UnsupportedError,
    );
  }
  const folding = compactionPast(metadata, time);
  if (folding) refuse(`the metadata table's compaction ${folding.time} has passed it`);
}

/**
 * Whether the instant changes the buckets of a bucket index. Resizing keeps files of its own, and with
 * consistent hashing, other writes go to the new buckets while it is pending.
 */
export async function changesBuckets(
  { storage }: HudiTable,
  { time, action, kind }: Pick<RollbackTarget, 'time' | 'action' | 'kind'>,
): Promise<boolean> {
  if (completedActionOf(action) !== 'replacecommit') return false;
  if (await storage.stat(`${BUCKET_INDEX}/partition_bucket_index_meta/configs/${time}.hashing_config`))
    return true;
  return (
    kind === 'clustering' &&
    (await storage.listNames(`${BUCKET_INDEX}/consistent_hashing_metadata`)).length > 0
  );
}

function compactionPast({ timeline }: MetadataTable, time: string): Instant | undefined {
  const commit = timeline.writeAt(time);
  if (commit?.state !== 'completed') return undefined;
  return timeline.instants.find(
    (other) => completedActionOf(other.action) === 'commit' && other.time >= (commit.completionTime ?? time),
  );
}
