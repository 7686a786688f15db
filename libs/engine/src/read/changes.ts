import { DamagedFileError } from '@laketender/common/errors';
import { isMetaField, type DataType, type Field } from '@laketender/table-format/avro/table-schema';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import { affectedByCommit } from '@laketender/table-format/instants/affected-file-groups';
import { orderOf } from '@laketender/table-format/time-travel/point';
import type { WriteRange } from '@laketender/table-format/time-travel/range';
import type { TableAt } from '@laketender/table-format/time-travel/table-history';
import type { CommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, structOf, text } from '../duckdb/sql.ts';
import { describeSlice } from '../merge/merge-slice.ts';
import { prepareSlice, type PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { mergeSides } from '../merge/touched-keys.ts';
import { totalOf, totalsOfSlice } from '../run/file-totals.ts';
import { captureBlocksOf, capturedChanges } from './change-files.ts';
import { columnsOf, storedColumn, type Part, type Relation } from './relation.ts';

/** What one write did to one file group. */
interface Step {
  write: Instant;
  partition: string;
  sides: [before: Side, after: Side];
  /** The paths of the write's change data files, relative to the table. */
  captureFiles: string[];
}

interface Side {
  slice: FileSlice | undefined;
  prepare(): Promise<PreparedSlice | null>;
}

/**
 * Plans a read of each row change that the range's writes made, with the row before and after it. The first
 * four columns are those of Hudi's change data.
 */
export async function changesIn(shape: TableShape, range: WriteRange): Promise<Relation> {
  const parts: Part[] = [];
  let before = range.since;
  for (const write of range.writes) {
    const after = range.history.at({ time: orderOf(write), by: 'completion' });
    for (const step of await stepsOf(shape, range, write, [before, after])) parts.push(partOf(shape, step));
    before = after;
  }
  const image: DataType = { kind: 'record', fields: imageColumnsOf(shape).map(({ field }) => field) };
  const fields = [
    fieldOf('op'),
    fieldOf('ts_ms'),
    fieldOf('before', image),
    fieldOf('after', image),
    ...['checkpoint', '_hoodie_partition_path'].map((name) => fieldOf(name)),
  ];
  return { shape, fields, parts };
}

function fieldOf(name: string, type: DataType = { kind: 'string' }): Field {
  return { name, type, nullable: true, valueBranch: 1, default: null };
}

function imageColumnsOf(shape: TableShape): ReturnType<typeof columnsOf> {
  return columnsOf(shape).filter(({ field }) => !isMetaField(field.name));
}

async function stepsOf(
  shape: TableShape,
  { history }: WriteRange,
  write: Instant,
  points: [TableAt, TableAt],
): Promise<Step[]> {
  const commit = await history.table.timeline.commitMetadata(write);
  const affected = affectedByCommit(commit);
  if (affected.isService) return [];
  const groups = history.groups.filter(({ partition, fileId }) => affected.touchesGroup(partition, fileId));
  const [before, after] = points.map((at) => {
    let committed: Promise<CommittedFiles> | undefined;
    return (group: StoredGroup): Side => {
      const [slice] = history.slicesAt(at, [group]);
      const prepare = async (): Promise<PreparedSlice | null> =>
        slice
          ? prepareSlice({ ...shape, committed: await (committed ??= CommittedFiles.of(at.table)) }, slice)
          : null;
      return { slice, prepare };
    };
  });
  assertNoGroupLost(shape, write, commit, groups);
  return groups.map((group) => {
    const { partition, fileId } = group;
    const stats = commit.partitionToWriteStats[partition]?.filter((stat) => stat.fileId === fileId) ?? [];
    const captureFiles = stats.flatMap(({ cdcStats }) => Object.keys(cdcStats ?? {}));
    return { write, partition, sides: [before!(group), after!(group)], captureFiles };
  });
}

function assertNoGroupLost(
  { table }: TableShape,
  write: Instant,
  { partitionToWriteStats }: CommitMetadata,
  groups: StoredGroup[],
): void {
  const found = new Set(groups.map(({ partition, fileId }) => fileGroupKey(partition, fileId)));
  for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
    const lost = stats.find(
      ({ fileId, numWrites }) => numWrites && !found.has(fileGroupKey(partition, fileId ?? '')),
    );
    if (lost)
      throw new DamagedFileError(
        table.storage.describe(lost.path ?? ''),
        `the commit ${write.time} wrote it, but it is missing`,
      );
  }
}

function partOf(shape: TableShape, step: Step): Part {
  const { write, partition, sides } = step;
  const slices = sides.flatMap(({ slice }) => slice ?? []);
  const task = `read what ${write.time} changed in ${slices[0] ? describeSlice(shape, slices[0]) : partition}`;
  return {
    partition,
    ...totalOf(slices.map(totalsOfSlice)),
    task,
    check: async () =>
      (await captureBlocksOf(shape, partition, step.captureFiles)) ??
      Promise.all(sides.map((side) => side.prepare())),
    async rows(db) {
      const blocks = await captureBlocksOf(shape, partition, step.captureFiles);
      const pairs = blocks
        ? await capturedChanges(db, shape, blocks)
        : await comparedSlices(db, shape, step, task);
      const columns = [
        `CASE WHEN before IS NULL THEN 'i' WHEN after IS NULL THEN 'd' ELSE 'u' END`,
        text(write.time),
        'before',
        'after',
        text(orderOf(write)),
        text(partition),
      ];
      return `SELECT ${columns.map((value, i) => `${value} AS ${columnName(i)}`).join(', ')} FROM (${pairs})`;
    },
  };
}

/** A query for `before` and `after`. Rows that share a key are paired in no set order. */
async function comparedSlices(
  db: DuckDbSession,
  shape: TableShape,
  { partition, sides }: Step,
  task: string,
): Promise<string> {
  const image = structOf(
    imageColumnsOf(shape).map((column) => [column.field.name, column.valueIn(partition)]),
  );
  const key = shape.keyOf({ column: (name) => storedColumn(shape, name), has: () => undefined });
  await mergeSides(db, shape, [await sides[0].prepare(), await sides[1].prepare()], task);
  const side = (i: number): string =>
    `SELECT ${key} AS key, ${storedColumn(shape, '_hoodie_commit_time')} AS written, ${image} AS image FROM side${i}`;
  const only = (i: number): string =>
    `(SELECT key, image, row_number() OVER (PARTITION BY key) AS n FROM (${side(i)} EXCEPT ALL ${side(1 - i)}))`;
  return `SELECT old.image AS before, new.image AS after FROM ${only(0)} old FULL JOIN ${only(1)} new USING (key, n)`;
}
