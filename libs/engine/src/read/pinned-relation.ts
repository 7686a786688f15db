import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { CleanedAwayError, TableHistory } from '@laketender/table-format/time-travel/table-history';
import { mergeSlice, unchangedRows } from '../merge/merge-slice.ts';
import { prepareBase, prepareLog, prepareSlice, type EventFilter } from '../merge/prepare-slice.ts';
import { shapeOf, type TableShape } from '../merge/table-shape.ts';
import { totalOf, totalsOfSlice } from '../run/file-totals.ts';
import { boundarySqlOf, eventsBefore, type Cut, type Pin } from './pin.ts';
import { columnsOf, NO_ROWS, shownRows, slicesRelation, type Part, type Relation } from './relation.ts';
import { groupsByPartition, replayedBlocks, spansAfter, type Span } from './replay.ts';

const WHAT = 'The snapshot';

export async function pinnedRelation(table: HudiTable, { point, cut }: Pin): Promise<Relation> {
  const times = [point.time, ...(point.except ?? []), ...(cut?.replays.map(([, after]) => after) ?? [])];
  const history = await TableHistory.open(table, times.sort()[0]!);
  if (history.table.timeline.writeAt(point.time)?.state !== 'completed')
    throw new CleanedAwayError(
      `${WHAT} is of the write ${point.time}, which a restore or a rollback has undone.`,
    );
  const at = history.at(point);
  history.assertComplete(at, at, WHAT);
  const slices = history.slicesAt(at);
  const shape = await shapeOf(at.table, slices);
  if (!shape) return NO_ROWS;
  shape.committed.assertNoGroupLost(slices);
  if (!cut) return slicesRelation(shape, slices, (slice) => prepareSlice(shape, slice));

  const filter = eventsBefore(boundarySqlOf(shape, cut), cut.lateFrom);
  const replays = new Map(cut.replays);
  const relation = slicesRelation(
    shape,
    slices.filter(({ partition }) => !replays.has(partition)),
    async (slice) => ({
      slice,
      base: await prepareBase(shape, slice),
      log: await prepareLog(shape, await shape.committed.blocksOf(slice, undefined, true), filter),
    }),
  );
  const groups = groupsByPartition(history);
  for (const [partition, after] of replays) {
    history.assertComplete(history.at({ ...point, time: after }), at, WHAT, partition);
    const chains = spansAfter(history, groups.get(partition) ?? [], at, after);
    relation.parts.push(replayedPart(shape, { partition, after, chains }, cut, filter));
  }
  return relation;
}

function replayedPart(
  shape: TableShape,
  { partition, after, chains }: { partition: string; after: string; chains: Span[][] },
  cut: Cut,
  filter: EventFilter,
): Part {
  const slices = chains.flat().map(({ slice }) => slice);
  return {
    partition,
    ...totalOf(slices.map(totalsOfSlice)),
    task: `replay ${shape.table.storage.describe(partition)}`,
    check: () => Promise.all(chains.flat().map(({ slice, end }) => shape.committed.blocksOf(slice, end))),
    async rows(db) {
      const log = await prepareLog(shape, await replayedBlocks(db, shape, chains, cut, after), filter);
      const stored = log
        ? (await mergeSlice(db, shape, { slice: slices[0]!, base: null, log })).rows
        : await unchangedRows(db, shape, []);
      return shownRows(columnsOf(shape), partition, stored);
    },
  };
}
