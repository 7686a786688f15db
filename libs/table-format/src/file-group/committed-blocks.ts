import { DamagedFileError, UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile, type Storage } from '@laketender/storage/storage';
import { scanLogFile, type LogBlock, type TornRange } from '../log/log-block.ts';
import type { FileSlice } from './file-slice.ts';

export interface SliceBlock extends LogBlock {
  type: 'avro' | 'parquet' | 'hfile' | 'delete';
  /** The log file, relative to the table. */
  path: string;
  instant: string;
}

export interface SliceLog {
  /** Data and delete blocks, in the order in which they take effect. */
  blocks: SliceBlock[];
  /** The byte ranges that were skipped as torn. The caller decides whether a commit wrote them. */
  torn: (TornRange & { path: string })[];
}

const ROLLBACK_COMMAND = '0';

/**
 * Reads the blocks of a slice that take effect: those of committed instants that no rollback block cancels.
 */
export async function readCommittedBlocks(
  storage: Storage,
  slice: Pick<FileSlice, 'partition' | 'logFiles'>,
  isCommitted: (instant: string) => boolean,
  { skipsFoldedBlocks = true } = {},
): Promise<SliceLog> {
  const byInstant = new Map<string, SliceBlock[]>();
  let torn: SliceLog['torn'] = [];
  for (const { name } of slice.logFiles) {
    const path = joinPath(slice.partition, name);
    const scan = await withFile(storage, path, scanLogFile);
    torn.push(...scan.torn.map((range) => ({ ...range, path })));
    for (const block of scan.blocks) {
      const { type, header } = block;
      if (type === 'corrupt' || type === 'cdc') continue;
      const { instant, targetInstant } = header;
      if (type === 'command') {
        if (header.commandType !== ROLLBACK_COMMAND) {
          throw new UnsupportedError(
            `${storage.describe(path)}: the log command ${header.commandType} is not supported.`,
          );
        }
        byInstant.delete(targetInstant ?? '');
        torn = torn.filter((range) => range.instant !== targetInstant);
      } else if (instant === undefined || !/^\d+$/.test(instant)) {
        throw new DamagedFileError(
          storage.describe(path),
          `the log block at offset ${block.offset} names no instant`,
        );
      } else if (isCommitted(instant)) {
        byInstant.set(instant, [...(byInstant.get(instant) ?? []), { ...block, type, path, instant }]);
      }
    }
  }
  return {
    blocks: skipsFoldedBlocks ? applyLogCompactions(byInstant) : [...byInstant.values()].flat(),
    torn,
  };
}

/** A log compaction's blocks replace the blocks that it compacted, at the position of the last of them. */
function applyLogCompactions(byInstant: Map<string, SliceBlock[]>): SliceBlock[] {
  const foldedInto = new Map<string, string>();
  const newestFirst = new Set<string>();
  for (const [instant, blocks] of [...byInstant].reverse()) {
    const standIn = foldedInto.get(instant) ?? instant;
    const folded = blocks[0]?.header.compactedInstants;
    if (folded === undefined) newestFirst.add(standIn);
    else for (const original of folded.split(',')) foldedInto.set(original, standIn);
  }
  return [...newestFirst].reverse().flatMap((instant) => byInstant.get(instant) ?? []);
}
