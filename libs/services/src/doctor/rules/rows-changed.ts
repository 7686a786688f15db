import { UnsupportedError } from '@laketender/common/errors';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { mergeSlice } from '@laketender/engine/merge/merge-slice';
import {
  prepareBase,
  prepareLog,
  prepareSlice,
  type PreparedSlice,
} from '@laketender/engine/merge/prepare-slice';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { fileNameOf, joinPath, withFile } from '@laketender/storage/storage';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { filesOfSlice, type Inventory } from '@laketender/table-format/file-system-view/inventory';
import { isBucketResize } from '@laketender/table-format/instants/bucket-resize';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { keptRowsOf } from '../../compaction/returning-keys/kept-rows-record.ts';
import { UNVERIFIED_FOLDER } from '../../service/unverified.ts';
import type { RowBudget } from '../row-budget.ts';
import type { Check, Violation } from '../violation.ts';

/**
 * Input slices that must merge to as many rows as `outputs` hold: one file group of a compaction, or all the
 * groups of a clustering.
 */
interface Part {
  inputs: FileSlice[];
  outputs: string[];
  /** How many extra rows the outputs have, which a compaction kept for returning keys. */
  keptRows: number;
  /**
   * Writes during the resize of a bucket index went to the outputs' logs too, and are not in their base
   * files.
   */
  isResize?: boolean;
}

export function holdPathOf(time: string): string {
  return joinPath(UNVERIFIED_FOLDER, `${time}.rows-changed`);
}

/** Counts the rows of each rewrite whose inputs are still there, newest first, as far as the budget goes. */
export function rowsChanged(budget: RowBudget): Check {
  return {
    rule: 'rows-changed',
    isQuick: false,
    async run(context) {
      const inventory = await context.inventory();
      const { table } = inventory;
      if (table.config.baseFileFormat !== 'PARQUET') return [];
      for (const time of budget.counted) if (!table.timeline.writeAt(time)) budget.counted.delete(time);
      const violations: Violation[] = [];
      let bytesLeft = budget.maxBytes;
      for (const instant of table.timeline.completedWrites.toReversed()) {
        const rewrite = budget.counted.has(instant.time) ? null : await rewriteAt(inventory, instant);
        if (!rewrite) continue;
        const { bytes } = totalOf(
          rewrite.parts.flatMap(({ inputs }) => inputs.filter(hasLogs).map(totalsOfSlice)),
        );
        const counts =
          bytes <= bytesLeft ? await countRows(table, instant.time, rewrite.parts, budget) : null;
        if (!counts) continue;
        bytesLeft -= bytes;
        const wrong = counts.filter(({ before, after }) => before !== after);
        if (wrong.length === 0) budget.counted.add(instant.time);
        const isHeld = wrong.length > 0 && (await table.storage.stat(holdPathOf(instant.time))) !== null;
        for (const { before, after, place } of wrong) {
          violations.push({
            subject: `${instant.time} ${place}`,
            severity: 'critical',
            summary: `A ${rewrite.service} has changed the number of rows.`,
            evidence: `${instant.time} made ${after} rows of ${before}, in ${place}.`,
            cause:
              'Its plan overlooked a file, a task ran twice, its job merged by another rule than the table declares, or its output was overwritten.',
            remedy: isHeld
              ? `Cleaning and archival are held, so its inputs survive. Recover the rows from them by time travel, then delete ${holdPathOf(instant.time)}.`
              : "Hold cleaning and archival, the writers' too, so that its inputs survive. Then recover the rows from them by time travel.",
            fix: isHeld ? undefined : { kind: 'hold-cleaning', time: instant.time },
          });
        }
      }
      return violations;
    },
  };
}

/**
 * Returns the parts of the compaction or clustering at `instant`, or null for any other write. Parts that
 * have lost a file to the cleaner are left out.
 */
async function rewriteAt(
  { table, groups, listings }: Inventory,
  instant: Instant,
): Promise<{ service: string; parts: Part[] } | null> {
  const isCompaction = instant.files.requested?.includes('.compaction.');
  const clustering = (await readReplaceRequest(table, instant))?.clustering;
  const isResize = Boolean(clustering && isBucketResize(clustering));
  const planned = isCompaction
    ? (await table.timeline.compactionPlan(instant)).operations
    : clustering?.groups.flatMap(({ slices }) => slices);
  // A clustering whose run died just after its commit has no record of its inputs.
  if (!planned?.length) return null;
  const byKey = new Map(groups.map((group) => [fileGroupKey(group.partition, group.fileId), group]));
  const inputs = planned.map(({ partition, fileId, baseFile, logFiles }) => {
    const slice = byKey
      .get(fileGroupKey(partition, fileId))
      ?.slices.findLast(({ baseInstant }) => baseInstant < instant.time);
    const names = new Set(slice && filesOfSlice(slice).map(({ name }) => name));
    if (!slice || ![...logFiles, ...(baseFile ? [baseFile] : [])].every((name) => names.has(name)))
      return undefined;
    return isResize
      ? { ...slice, logFiles: slice.logFiles.filter(({ name }) => logFiles.includes(name)) }
      : slice;
  });
  const present = new Set(
    listings.flatMap(({ partition, files }) => files.map(({ name }) => joinPath(partition, name))),
  );
  const commit = await table.timeline.commitMetadata(instant);
  const kept = keptRowsOf(commit);
  const written = Object.entries(commit.partitionToWriteStats).flatMap(([partition, stats]) =>
    stats.flatMap(({ path, fileId }) =>
      path && !parseLogFileName(fileNameOf(path))
        ? {
            key: fileGroupKey(partition, fileId ?? ''),
            path: joinPath(partition, fileNameOf(path)),
          }
        : [],
    ),
  );
  const pathOf = new Map(written.map(({ key, path }) => [key, path]));
  const partOf = (slice: FileSlice): Part => {
    const path = pathOf.get(fileGroupKey(slice.partition, slice.fileId));
    return {
      inputs: [slice],
      outputs: path === undefined ? [] : [path],
      keptRows: kept.get(path ?? '') ?? 0,
    };
  };
  const whole = inputs.filter((slice) => slice !== undefined);
  const clustered =
    whole.length === inputs.length
      ? [{ inputs: whole, outputs: written.map(({ path }) => path), keptRows: 0, isResize }]
      : [];
  return {
    service: isCompaction ? 'compaction' : 'clustering',
    parts: (isCompaction ? whole.map(partOf) : clustered).filter(({ outputs }) =>
      outputs.every((path) => present.has(path) && path.endsWith('.parquet')),
    ),
  };
}

/**
 * Counts each part's rows before and after the rewrite. Returns null if only the writers' own code could
 * merge the logs.
 */
async function countRows(
  table: HudiTable,
  time: string,
  parts: Part[],
  budget: RowBudget,
): Promise<{ before: number; after: number; place: string }[] | null> {
  const isResize = parts.some((part) => part.isResize);
  const merged = await mergedCounts(
    table,
    (shape, slice) =>
      isResize ? prepareBefore(shape, slice, time) : prepareSlice(shape, slice, { until: time }),
    parts.flatMap(({ inputs }) => inputs.filter(hasLogs)),
    budget,
  );
  if (!merged) return null;
  const rowsIn = async (path: string): Promise<number> =>
    (await withFile(table.storage, path, readParquetFooter)).rowCount;
  const counts = [];
  for (const { inputs, outputs, keptRows } of parts) {
    let [before, after] = [0, -keptRows];
    for (const slice of inputs)
      before +=
        merged.get(slice) ??
        (slice.baseFile ? await rowsIn(joinPath(slice.partition, slice.baseFile.name)) : 0);
    for (const path of outputs) after += await rowsIn(path);
    const [first, second] = inputs;
    const place =
      first && !second
        ? `the file group ${joinPath(first.partition, first.fileId)}`
        : `${inputs.length} file groups`;
    counts.push({ before, after, place });
  }
  return counts;
}

async function mergedCounts(
  table: HudiTable,
  prepare: (shape: TableShape, slice: FileSlice) => Promise<PreparedSlice>,
  slices: FileSlice[],
  budget: RowBudget,
): Promise<Map<FileSlice, number> | null> {
  if (slices.length === 0) return new Map();
  try {
    const shape = await shapeOf(table, slices);
    if (!shape) return null;
    const counts = await onDuckDbPool(slices, budget, async (db, slice) => {
      const { rows } = await mergeSlice(db, shape, await prepare(shape, slice));
      const [[count] = []] = await db.run('count rows', `SELECT count(*) FROM (${rows})`);
      return [slice, Number(count)] as const;
    });
    return new Map(counts);
  } catch (error) {
    if (error instanceof UnsupportedError) return null;
    throw error;
  }
}

/**
 * Prepares a slice with only the log blocks from before `time`, since a log can grow after a plan has named
 * it.
 */
async function prepareBefore(shape: TableShape, slice: FileSlice, time: string): Promise<PreparedSlice> {
  const blocks = (await shape.committed.blocksOf(slice)).filter(({ instant }) => instant < time);
  return { slice, base: await prepareBase(shape, slice), log: await prepareLog(shape, blocks) };
}

function hasLogs({ logFiles }: FileSlice): boolean {
  return logFiles.length > 0;
}
