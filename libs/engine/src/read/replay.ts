import { joinPath } from '@laketender/storage/storage';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import { encodeDeletes } from '@laketender/table-format/log/delete-block';
import {
  isReplaced,
  type TableAt,
  type TableHistory,
} from '@laketender/table-format/time-travel/table-history';
import { isServiceCommit } from '@laketender/table-format/timeline/commit-metadata';
import { compareText } from '@laketender/table-format/timeline/instant';
import type { GroupedBlock } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { unchangedRows } from '../merge/merge-slice.ts';
import { narrowBase } from '../merge/narrow-slice.ts';
import { prepareBase } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { isLate, type Cut } from './pin.ts';
import { storedColumn } from './relation.ts';

// A partition is replayed from slices that hold nothing from after the boundary. Every later version of a row
// is an event of one long log, whether a writer put it into a log block or a base file. What a table service
// wrote is skipped.

type Block = Omit<GroupedBlock, 'group'>;

/** A file slice, with the time at which it was superseded, if it has been. */
export interface Span {
  slice: FileSlice;
  end: string | undefined;
}

/** Returns each file group's slices, starting with the one that was the latest at `after`. */
export function spansAfter(
  history: TableHistory,
  groups: StoredGroup[],
  at: TableAt,
  after: string,
): Span[][] {
  return groups.flatMap((group) => {
    const replacedAt = isReplaced(group, at) ? group.replacedBy?.time : undefined;
    if (replacedAt !== undefined && replacedAt <= after) return [];
    const versions = history.versionsOf(group, at);
    const spans = versions.map((slice, i) => ({ slice, end: versions[i + 1]?.baseInstant ?? replacedAt }));
    return [spans.filter(({ end }) => end === undefined || end > after)];
  });
}

/** The events of one partition's spans, in the order of their writes. */
export async function replayedBlocks(
  db: DuckDbSession,
  shape: TableShape,
  chains: Span[][],
  cut: Cut,
  after: string,
): Promise<Block[]> {
  const placed: { block: Block; place: string }[] = [];
  for (const spans of chains) {
    let place = '';
    for (const [i, { slice, end }] of spans.entries()) {
      const blocks = [
        ...(await blocksOfBase(db, shape, slice, spans[i - 1]?.slice, cut, after)),
        ...(await shape.committed.blocksOf(slice, end, true)),
      ];
      // A group's own blocks keep their order, whatever their instants.
      for (const block of blocks)
        placed.push({ block, place: (place = block.instant > place ? block.instant : place) });
    }
  }
  return placed.sort((a, b) => compareText(a.place, b.place)).map(({ block }) => block);
}

async function blocksOfBase(
  db: DuckDbSession,
  shape: TableShape,
  slice: FileSlice,
  previous: FileSlice | undefined,
  cut: Cut,
  after: string,
): Promise<Block[]> {
  const { baseFile, baseInstant: instant, partition } = slice;
  if (!baseFile) return [];
  const { timeline } = shape.table;
  const write = instant > after ? timeline.writeAt(instant) : undefined;
  const commit = write && (await timeline.commitMetadata(write));
  if (commit && isServiceCommit(commit)) return [];

  const path = joinPath(partition, baseFile.name);
  const whole = { header: {}, offset: 0, contentOffset: 0, contentLength: baseFile.size, path, instant };
  const blocks: Block[] = (await prepareBase(shape, slice)) ? [{ ...whole, type: 'parquet' }] : [];
  const hasDeleted = commit?.partitionToWriteStats[partition]?.some(
    ({ fileId, numDeletes }) => fileId === slice.fileId && numDeletes,
  );
  if (!previous || !hasDeleted || isLate(cut, instant)) return blocks;
  const content = encodeDeletes(await vanishedKeys(db, shape, previous, slice), partition);
  return [{ ...whole, type: 'delete', content }, ...blocks];
}

/**
 * Returns the keys that the first slice's base file has and the second's lacks. Base files are enough, since
 * a writer rewrites only a slice that has no logs.
 */
async function vanishedKeys(db: DuckDbSession, shape: TableShape, ...slices: FileSlice[]): Promise<string[]> {
  const keys: string[] = [];
  for (const slice of slices) {
    const base = await prepareBase(shape, slice);
    const key = storedColumn(shape, '_hoodie_record_key');
    const rows = await unchangedRows(db, shape, base ? [narrowBase(shape, base, { uses: key })] : []);
    keys.push(`SELECT ${key} FROM (${rows})`);
  }
  return (await db.run('find deleted keys', keys.join(' EXCEPT '))).map(([key]) => key as string);
}

export function groupsByPartition({ groups }: TableHistory): Map<string, StoredGroup[]> {
  const partitions = new Map<string, StoredGroup[]>(groups.map(({ partition }) => [partition, []]));
  for (const group of groups) partitions.get(group.partition)?.push(group);
  return partitions;
}
