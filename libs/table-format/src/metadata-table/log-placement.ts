import { LaketenderError } from '@laketender/common/errors';
import { joinPath, withFile, type WritableStorage } from '@laketender/storage/storage';
import { readCommittedBlocks } from '../file-group/committed-blocks.ts';
import { logFileName, parseLogFileName } from '../file-group/file-name.ts';
import { latestSliceOf, type FileGroup } from '../file-group/file-slice.ts';
import { encodeLogBlock, scanLogFile } from '../log/log-block.ts';
import { fileGroupsOf, type MetadataTable } from './metadata-table.ts';

const WRITE_TOKEN = '0-0-0';

/** The parts of writing the metadata table's logs that differ between table version 6 and later versions. */
export interface LogPlacement {
  /**
   * Chooses the log file for an instant's block in a file group. Throws if readers would not see the block
   * there.
   */
  place(group: FileGroup, time: string): Promise<{ name: string; version: number }>;
  /**
   * Invalidates an instant's blocks in a partition, so that they stay ignored even if that instant is
   * committed again.
   */
  cancel(partition: string, time: string, storage: WritableStorage): Promise<void>;
}

export function logPlacementOf(metadata: MetadataTable): LogPlacement {
  return metadata.config.features.logs.namedAfterWrite ? NAMED_BY_WRITE : namedBySlice(metadata);
}

/**
 * The placement of logs that are named after their write. Readers skip an uncommitted log by its name, so it can be deleted while they
 * read.
 */
const NAMED_BY_WRITE: LogPlacement = {
  place: ({ fileId }, time) =>
    Promise.resolve({ name: logFileName(fileId, time, 1, WRITE_TOKEN), version: 1 }),
  async cancel(partition, time, storage) {
    for (const name of await storage.listNames(partition)) {
      if (parseLogFileName(name)?.instant === time) await storage.delete(joinPath(partition, name));
    }
  },
};

/**
 * The placement of logs that are named after their slice. Readers open every log of a slice, and plans name them all, so a log is never deleted.
 * A rollback block is written after it instead.
 */
function namedBySlice(metadata: MetadataTable): LogPlacement {
  return {
    async place(group, time) {
      await assertNoBlockHides(metadata, group, time);
      return nextLogFile(group);
    },
    async cancel(partition, time, storage) {
      for (const group of await fileGroupsOf(metadata, partition)) {
        const slice = latestSliceOf(group);
        const log = slice && (await readCommittedBlocks(storage, slice, (instant) => instant === time));
        if (!log?.blocks.length && !log?.torn.some(({ instant }) => instant === time)) continue;
        const header = { instant: time, targetInstant: time, commandType: '0' };
        const rollback = encodeLogBlock('command', header, Buffer.alloc(0));
        await storage.write(joinPath(partition, nextLogFile(group).name), rollback);
      }
    },
  };
}

/** The newest slice can be that of a pending compaction. */
function nextLogFile({ fileId, slices }: FileGroup): { name: string; version: number } {
  const { baseInstant = '', logFiles = [] } = slices.at(-1) ?? {};
  const version = Math.max(0, ...logFiles.map((log) => log.version)) + 1;
  return { name: logFileName(fileId, baseInstant, version, WRITE_TOKEN), version };
}

/** Hudi 0.15 stops reading at the first block that is newer than the newest completed instant. */
async function assertNoBlockHides(metadata: MetadataTable, group: FileGroup, time: string): Promise<void> {
  const { storage, timeline } = metadata;
  const newest = timeline.instants.findLast(({ state }) => state === 'completed')?.time ?? '';
  for (const { name } of latestSliceOf(group)?.logFiles ?? []) {
    const path = joinPath(group.partition, name);
    for (const { header } of (await withFile(storage, path, scanLogFile)).blocks) {
      const { instant = '' } = header;
      if (instant <= time || instant <= newest) continue;
      throw new LaketenderError(
        `${storage.describe(path)} holds a block of the unfinished write ${instant}, which would hide the ` +
          `commit ${time} from Hudi. Try again after the table's next write.`,
      );
    }
  }
}
