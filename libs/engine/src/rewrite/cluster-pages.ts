import { mapConcurrent } from '@laketender/common/concurrency';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { Codec } from '@laketender/table-format/parquet/thrift';
import { movePages, newSelection, pageResourcesOf } from '../base-file/move-pages.ts';
import { sortedRowGroupRows, VerificationError } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, parquetScan } from '../duckdb/sql.ts';
import { conformColumns } from '../merge/conform.ts';
import type { PreparedSlice, Projection } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { ChunkReader } from '../pages/chunk-reader.ts';
import { maxRowsFor, planRowGroups, type RowGroup } from '../pages/row-groups.ts';
import type { SourceGroup } from '../pages/sources.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import type { SortOrder } from '../sort/sort-order.ts';
import { sorted } from '../sort/sort-rows.ts';
import type { ClusteredRows } from './clustered-rows.ts';
import { groupsOfInput, groupsOfScratchFile, movesPages, positionsIn } from './page-sources.ts';
import { withinReach } from './sort-passes.ts';
import type { RewriteSite } from './site.ts';
import { writeMerged } from './write-merged.ts';

/** A local file that has all rows of one slice. */
interface Input {
  path: string;
  rows: number;
  groups: SourceGroup[];
  projection: Projection;
  /** Files that share this have the same columns, and can be read in one scan. */
  layout: object;
}

const FETCH_CONCURRENCY = 8;
/** What a sort keeps in memory for each row, outside DuckDB. */
const SORT_BYTES_PER_ROW = 12;
const SCRATCH_LAYOUT = {};

/**
 * Clusters by moving pages. DuckDB sorts only the sort columns and each row's number. Returns null if the
 * values must be decoded.
 */
export async function clusterPages(
  db: DuckDbSession,
  site: RewriteSite,
  { slices, order, task }: { slices: PreparedSlice[]; order: SortOrder; task: string },
): Promise<ClusteredRows | null> {
  const { shape } = site;
  const isSorted = order.columns.length > 0;
  const baseRows = slices.reduce((sum, { base }) => sum + (base?.rows ?? 0), 0);
  if (!movesPages(shape) || (isSorted && baseRows * SORT_BYTES_PER_ROW > db.memoryBytes)) return null;
  if (slices.some(({ base, log }) => base && !log && !positionsIn(shape, base.fields, base.projection)))
    return null;
  const bases = await baseInputsOf(db, shape, slices, order);
  if (!bases) return null;

  const inputs: Input[] = [];
  let touchedRows = 0;
  for (const slice of slices) {
    const merged = slice.log && (await mergedInputOf(db, site, slice));
    const input = merged ?? bases.get(slice);
    touchedRows += merged?.touchedRows ?? 0;
    if (input) inputs.push(input);
  }
  const count = inputs.reduce((sum, { rows }) => sum + rows, 0);
  if (inputs.length === 0) return null;
  const query = rowsOf(inputs);
  return {
    count,
    touchedRows,
    query,
    async *write(targets, codec) {
      const resources = pageResourcesOf(site.memoryBytes);
      const sources = inputs.flatMap(({ groups }) => groups);
      const form = { schema: shape.fileSchema, hasKeys: shape.table.config.hasMetaFields, codec };
      const selection = newSelection(count);
      const startOf = (file: number): number => Math.floor((count * file) / targets.length);
      const runs = targets.map((_, i) => ({ start: startOf(i), end: startOf(i + 1) }));
      let maxRows = maxRowsFor(sources);
      let groups: RowGroup[][];
      if (isSorted) {
        const [rows] = await db.integers(task, await sorted(db, query, ['source_row'], order, 'source_row'));
        assertEachRowOnce(rows!, count, task);
        selection.set(rows!);
        maxRows = Math.min(maxRows, sortedRowGroupRows(count / targets.length));
        groups = runs.map((run) => evenGroups(run, maxRows, count));
      } else {
        for (let row = 0; row < count; row++) selection[row] = row;
        const limits = { maxRows, spanBytes: resources.spanBytes, recentStart: count, codec: Codec[codec] };
        groups = runs.map((run) => planRowGroups(sources, selection, run, limits));
      }
      const move = {
        ...form,
        sources,
        selection,
        files: targets.map((target, i) => ({ ...target, groups: groups[i]! })),
      };
      const files = await movePages(db, isSorted ? await withinReach(db, move, resources) : move, resources);
      yield* files.map((file) => ({ ...file, inserts: file.rows, updates: 0 }));
    },
  };
}

/** The slices without a log. Pages are checked as they are moved, but DuckDB reads the sort columns before that. */
async function baseInputsOf(
  db: DuckDbSession,
  shape: TableShape,
  slices: PreparedSlice[],
  order: SortOrder,
): Promise<Map<PreparedSlice, Input> | null> {
  const { storage } = shape.table;
  const { leaves } = parquetSchemaOf(shape.fileSchema.fields);
  const sortLeaves = [...leaves.keys()].filter((i) =>
    order.columns.some(({ path }) => path[0] === leaves[i]!.path[0]),
  );
  const inputs = new Map<PreparedSlice, Input>();
  const unmerged = slices.filter(({ base, log }) => base && !log);
  let isMovable = true;
  await mapConcurrent(FETCH_CONCURRENCY, unmerged, async (slice) => {
    if (!isMovable) return;
    const { path: stored, fields, projection, rows } = slice.base!;
    const path = await db.fetch(storage, stored);
    const groups = await groupsOfInput(shape, { path, name: storage.describe(stored), fields }, projection);
    isMovable &&= groups !== null;
    if (!groups) return;
    for (const { chunks } of groups) {
      for (const leaf of sortLeaves) if (chunks[leaf]) new ChunkReader(chunks[leaf], leaves[leaf]!).check(0);
    }
    inputs.set(slice, { path, rows, groups, projection, layout: fields });
  });
  return inputs.size === unmerged.length ? inputs : null;
}

/** Compacts a slice with a log into a scratch file, and accounts for its keys. */
async function mergedInputOf(
  db: DuckDbSession,
  site: RewriteSite,
  slice: PreparedSlice,
): Promise<Input & { touchedRows: number }> {
  const { shape } = site;
  const path = db.newFile();
  const targets = [{ name: path, path, codec: 'UNCOMPRESSED' as const }];
  const { stored, rows, touchedRows } = (await writeMerged(db, site, { batch: [slice], targets })).files[0]!;
  const source = {
    file: path,
    fields: fieldsOfFooter(stored, path),
    isParquet: true,
    widenedBy: 'hudi' as const,
  };
  const columns = conformColumns(source, shape.schema.fields) as string[];
  return {
    path,
    rows,
    groups: await groupsOfScratchFile(shape.fileSchema.fields, path),
    projection: { width: columns.length, columns, absent: new Set() },
    layout: SCRATCH_LAYOUT,
    touchedRows,
  };
}

/** A query for the table's columns by position, each row's `slice`, and its number among all, `source_row`. */
function rowsOf(inputs: Input[]): string {
  const scans = new Map<object, (Input & { slice: number; firstRow: number })[]>();
  let firstRow = 0;
  for (const [slice, input] of inputs.entries()) {
    const scan = scans.get(input.layout) ?? [];
    scans.set(input.layout, scan);
    scan.push({ ...input, slice, firstRow });
    firstRow += input.rows;
  }
  return Array.from(scans.values(), (files) => {
    const { columns, width } = files[0]!.projection;
    const ofFile = (name: 'slice' | 'firstRow'): string =>
      `[${files.map((file) => file[name]).join(', ')}][file_index::BIGINT + 1]`;
    return `SELECT ${columns.map((value, i) => `${value} AS ${columnName(i)}`).join(', ')}, ${ofFile('slice')} AS slice,
      (${ofFile('firstRow')} + file_row_number)::INTEGER AS source_row FROM ${parquetScan(
        files.map(({ path }) => path),
        width,
      )}`;
  }).join(' UNION ALL ');
}

function assertEachRowOnce(order: Int32Array, count: number, task: string): void {
  const isSeen = new Uint8Array(count);
  for (let i = 0; i < order.length; i++) isSeen[order[i]!] = 1;
  if (order.length === count && !isSeen.includes(0)) return;
  throw new VerificationError(`Cannot ${task}: the sort lost or repeated rows, so nothing was committed.`);
}

function evenGroups(
  { start, end }: { start: number; end: number },
  maxRows: number,
  sourceRows: number,
): RowGroup[] {
  const count = Math.ceil((end - start) / maxRows);
  const startOf = (group: number): number => start + Math.floor(((end - start) * group) / count);
  return Array.from({ length: count }, (_, i) => ({
    start: startOf(i),
    end: startOf(i + 1),
    from: 0,
    to: sourceRows,
    isIntact: false,
  }));
}
