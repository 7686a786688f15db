import { RefusedError } from '@laketender/common/errors';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { boundarySqlOf, type Boundary, type Cut, type Pin } from '@laketender/engine/read/pin';
import { groupsByPartition, spansAfter, type Span } from '@laketender/engine/read/replay';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { presentOf } from '@laketender/table-format/time-travel/point';
import { CleanedAwayError, TableHistory } from '@laketender/table-format/time-travel/table-history';
import { instantAt } from '@laketender/table-format/time-travel/user-times';
import { compareText } from '@laketender/table-format/timeline/instant';
import { ReplayPlanner } from './replay-planner.ts';

const MAX_SAVEPOINTS = 100;

export interface SnapshotPlan {
  pin: Pin;
  /** The writes whose savepoints keep every file that the snapshot view reads, oldest first. */
  savepoints: string[];
}

/**
 * Plans a snapshot view of the table as it is now. Writes nothing, and refuses if file versions that the view
 * needs are gone.
 */
export async function planSnapshot(
  table: HudiTable,
  boundary: Boundary | undefined,
  options: { memoryBytes?: number | undefined; signal?: AbortSignal | undefined } = {},
): Promise<SnapshotPlan> {
  const point = presentOf(table.timeline);
  const shape = await shapeOf(table, await latestSlices(table));
  if (!shape || table.timeline.completedWrites.length === 0)
    throw new RefusedError('The table has no completed write to take a snapshot of.');
  if (!boundary) return { pin: { point }, savepoints: [point.time] };

  const sql = boundarySqlOf(shape, boundary);
  const lateFrom = sql.epochMs === null ? null : await instantAt(table, sql.epochMs);
  const { memoryBytes } = shareMemory(options.memoryBytes ?? DEFAULT_MEMORY_BYTES, 1);
  const db = await DuckDbSession.open({ memoryBytes, signal: options.signal });
  const replayPlanner = new ReplayPlanner(db, shape, sql, lateFrom);
  const replays = await replayPlanner.replaysAt(point).finally(() => db.close());
  const cut: Cut = { ...boundary, lateFrom, replays };

  const history = await TableHistory.open(
    table,
    [point.time, ...replays.map(([, after]) => after)].sort()[0]!,
  );
  const at = history.at(point);
  const groups = groupsByPartition(history);
  const spans = replays.flatMap(([partition, after]) => {
    const what = `A snapshot of before ${boundary.before}`;
    history.assertComplete(history.at({ ...point, time: after }), at, what, partition);
    return spansAfter(history, groups.get(partition) ?? [], at, after).flat();
  });
  return { pin: { point, cut }, savepoints: [...earlierSavepoints(table, history, spans), point.time] };
}

/** Returns the fewest writes to savepoint, such that each superseded slice was the latest at one of them. */
function earlierSavepoints({ timeline }: HudiTable, history: TableHistory, spans: Span[]): string[] {
  const ended = spans.flatMap(({ slice, end }) =>
    end === undefined ? [] : { start: slice.baseInstant, end },
  );
  const times: string[] = [];
  for (const { start, end } of ended.sort((a, b) => compareText(a.end, b.end))) {
    if ((times.at(-1) ?? '') >= start) continue;
    const write = history.table.timeline.completedWrites.findLast(({ time }) => time < end);
    if (!write || !timeline.writeAt(write.time)) {
      throw new CleanedAwayError(
        `The snapshot needs the files from before ${end}, whose writes are archived and can have no savepoint.`,
      );
    }
    times.push(write.time);
  }
  if (times.length < MAX_SAVEPOINTS) return times;
  throw new RefusedError(
    `The snapshot would need ${times.length + 1} savepoints, and the limit is ${MAX_SAVEPOINTS}. Take it sooner after its boundary.`,
  );
}
