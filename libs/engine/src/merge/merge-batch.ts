import type { BlockGroup } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { foldLog } from './fold-log.ts';
import { loadMergeInputs } from './inputs.ts';
import { describeSlice, mergeSlice, type MergedSlice } from './merge-slice.ts';
import { avroIdentityOf, type PreparedSlice, type Projection } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { Versions } from './versions.ts';
import { TAKEN, wholeRows } from './whole-rows.ts';

// DuckDB takes longer to plan the statements of a small slice than to run them, so small slices are merged in
// batches that share their statements.

const MERGED = 'merged';
/**
 * For a base file with more rows, copying them into the batch's table would cost more than batching saves.
 */
const MAX_ROWS = 32_768;

/** Groups slices into batches for `mergeBatch`. A slice that is unlike the others gets a batch of its own. */
export function batchesOf(slices: PreparedSlice[]): PreparedSlice[][] {
  const batches = new Map<object, PreparedSlice[]>();
  for (const slice of slices) {
    const kind = (isPlain(slice) && slice.base?.fields) || slice;
    batches.set(kind, [...(batches.get(kind) ?? []), slice]);
  }
  return [...batches.values()];
}

/** Like `MergedSlice`, for the slices of a batch. It is valid until the DuckDB session is reused. */
export interface MergedBatch extends Pick<MergedSlice, 'inputs' | 'winners'> {
  logEvents: number[];
  /** Returns a query for each slice's rows. It reads every column of several slices, so call it only if they are needed. */
  rowsOfSlices(): Promise<string[]>;
}

export async function mergeBatch(
  db: DuckDbSession,
  shape: TableShape,
  batch: PreparedSlice[],
): Promise<MergedBatch> {
  const first = batch[0]!;
  if (batch.length === 1 || !first.base || !first.log) {
    const { rows, logEvents, inputs, winners } = await mergeSlice(db, shape, first);
    return { inputs, winners, logEvents: [logEvents], rowsOfSlices: () => Promise.resolve([rows]) };
  }

  const { rule } = first.log;
  const bySchema = new Map<string, BlockGroup>();
  const projections = new Map<BlockGroup, Projection>();
  const logs = batch.map(({ log }) =>
    log!.blocks.map((block) => {
      if (!block.group) return block;
      const identity = avroIdentityOf(shape, block);
      const group = bySchema.get(identity) ?? block.group;
      bySchema.set(identity, group);
      if (!projections.has(group)) projections.set(group, log!.projections.get(group)!);
      return { ...block, group };
    }),
  );
  const bases = batch.map(({ base }) => base!);
  const { baseFiles, staged } = await loadMergeInputs(db, shape, bases, logs, rule);
  const versions = new Versions(shape, { rule, projections, blocks: logs.flat() }, true);
  const task = `merge the log files of ${describeBatch(shape, batch)}`;
  await foldLog(db, versions, staged, task);
  const rows = await wholeRows(db, task, versions, {
    baseFiles,
    projection: first.base.projection,
    staged,
  });
  return {
    inputs: { baseFiles, baseProjection: first.base.projection, staged, projections },
    winners: `FROM ${TAKEN}`,
    logEvents: staged.eventsOfSlices,
    async rowsOfSlices() {
      await db.run(task, `CREATE OR REPLACE TEMP TABLE ${MERGED} AS ${rows}`);
      return batch.map((_, slice) => `FROM ${MERGED} WHERE slice = ${slice}`);
    },
  };
}

export function describeBatch(shape: TableShape, batch: PreparedSlice[]): string {
  const names = batch.map(({ slice }) => describeSlice(shape, slice));
  return names.length > 1 ? `one of ${names.join(', ')}` : names.join();
}

/** Whether a slice can be batched: it has a small base file, and its log has whole rows in Avro blocks. */
function isPlain({ base, log }: PreparedSlice): boolean {
  if (!base || base.rows > MAX_ROWS || !log || log.rule.fill) return false;
  return log.blocks.every(({ type, group }) => type === 'delete' || (type === 'avro' && !group?.isPartial));
}
