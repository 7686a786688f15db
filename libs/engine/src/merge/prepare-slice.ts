import { UnsupportedError } from '@laketender/common/errors';
import { joinPath, withFile } from '@laketender/storage/storage';
import { OPERATION_FIELD, parseSchema } from '@laketender/table-format/avro/table-schema';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { deleteEncodingOf, deleteListOf } from '@laketender/table-format/log/delete-block';
import type { ChunkFilter, RowRun } from '@laketender/table-format/parquet/check-pages';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { embeddedFile, type BlockGroup, type GroupedBlock } from '../decode/stage-log.ts';
import { columnName, sqlType } from '../duckdb/sql.ts';
import { baseFooterOf, type BaseFooter } from './base-footers.ts';
import { conformColumns, missingValue, type Source } from './conform.ts';
import type { MergeRule, Version } from './merge-rule.ts';
import type { TableShape } from './table-shape.ts';

/** How the table's columns are read from one kind of file. */
export interface Projection {
  /** How many columns the file has. */
  width: number;
  /** SQL for each of the table's columns. */
  columns: string[];
  /** The positions of the columns that a partial-column block leaves as they were. */
  absent: Set<number>;
  /**
   * SQL for the file's `_hoodie_operation`, which counts even if the table's schema no longer has that
   * column.
   */
  operation?: string | undefined;
  /** If set, a base file's other rows are read only to decide the merge. */
  runs?: RowRun[] | undefined;
}

/** Its `fields` have the names that the table's columns have now. */
export interface PreparedBase extends BaseFooter {
  path: string;
  /** A local scratch file that is read instead of the base file. It can be in the making while the log is decoded. */
  copy?: string | Promise<string>;
  /** If set, only these column chunks are fetched and checked, and `projection` reads no others. */
  isRead?: ChunkFilter;
  projection: Projection;
}

/**
 * Returns SQL for whether a log event takes part in the merge. `isIn` returns SQL for whether the event is in
 * one of the chosen blocks.
 */
export type EventFilter = (
  event: Version,
  rule: MergeRule,
  isIn: (isChosen: (block: SliceBlock) => boolean) => string,
) => string;

export interface PreparedLog {
  blocks: GroupedBlock[];
  projections: Map<BlockGroup, Projection>;
  rule: MergeRule;
  filter?: EventFilter | undefined;
}

/** A slice whose headers and footers were read and found mergeable. No row was read yet. */
export interface PreparedSlice {
  slice: FileSlice;
  base: PreparedBase | null;
  /** Null if no committed block changes the base file. */
  log: PreparedLog | null;
}

/** How many slices are prepared at once. Preparing one is mostly waiting for storage. */
export const SLICE_CONCURRENCY = 8;

/**
 * Finds whatever would make us refuse a slice, and all damage that shows without reading its rows. `until` is
 * the pending compaction at which the slice ends. A read-optimized query passes `baseOnly`.
 */
export async function prepareSlice(
  shape: TableShape,
  slice: FileSlice,
  { until, baseOnly = false }: { until?: string; baseOnly?: boolean } = {},
): Promise<PreparedSlice> {
  const blocks = baseOnly ? [] : await shape.committed.blocksOf(slice, until);
  return {
    slice,
    base: await prepareBase(shape, slice),
    log: await prepareLog(shape, blocks),
  };
}

export async function prepareBase(
  shape: TableShape,
  { partition, baseFile }: FileSlice,
): Promise<PreparedBase | null> {
  if (!baseFile) return null;
  const path = joinPath(partition, baseFile.name);
  const { storage } = shape.table;
  const footer = await baseFooterOf(storage, path, baseFile);
  if (footer.rows === 0) return null;
  const file = storage.describe(path);
  const fields = shape.columnNames.resolve(footer.fields, baseFile.instant, file);
  const source = parquetSource(shape, file, { ...footer, fields });
  return { ...footer, fields, path, projection: project(shape, source, false) };
}

export async function prepareLog(
  shape: TableShape,
  blocks: Omit<GroupedBlock, 'group'>[],
  filter?: EventFilter,
): Promise<PreparedLog | null> {
  if (blocks.length === 0) return null;
  const groups = new Map<string, BlockGroup>();
  const projections = new Map<BlockGroup, Projection>();
  const grouped: GroupedBlock[] = [];
  for (const block of blocks) {
    if (block.type === 'delete') {
      if (!block.content && !block.isLocal) await checkDeleteBlock(shape, block);
      grouped.push({ ...block, group: null });
      continue;
    }
    const isPartial = block.header.isPartial === 'true';
    const parquet = block.type === 'parquet' ? await parquetBlockSource(shape, block) : undefined;
    const identity = `${isPartial} ${block.type} ${parquet ? JSON.stringify([parquet.fields, parquet.calendar]) : avroIdentityOf(shape, block)}`;
    let group = groups.get(identity);
    if (!group) {
      const source = parquet ?? avroBlockSource(shape, block);
      group = { fields: source.fields, isPartial, isParquet: source.isParquet };
      groups.set(identity, group);
      projections.set(group, project(shape, source, isPartial));
    }
    grouped.push({ ...block, group });
  }
  return {
    blocks: grouped,
    projections,
    filter,
    rule: shape.ruleFor([...groups.values()].some((group) => group.isPartial)),
  };
}

/** Avro blocks with the same identity have the same fields, and each field is the same column in all of them. */
export function avroIdentityOf({ columnNames }: TableShape, { instant, header }: SliceBlock): string {
  return `${columnNames.movedVersionAt(instant)} ${header.schema}`;
}

function project({ schema }: TableShape, source: Source, isPartial: boolean): Projection {
  const found = conformColumns(source, schema.fields);
  const absent = new Set(
    isPartial ? found.flatMap((column, position) => (column === undefined ? [position] : [])) : [],
  );
  const columns = schema.fields.map(
    (field, position) =>
      found[position] ?? (isPartial ? `CAST(NULL AS ${sqlType(field.type)})` : missingValue(source, field)),
  );
  const operation = source.fields.findIndex(({ name }) => name === OPERATION_FIELD);
  return {
    width: source.fields.length,
    columns,
    absent,
    operation: operation < 0 ? undefined : `scanned.${columnName(operation)}`,
  };
}

function parquetSource(
  { release }: TableShape,
  file: string,
  { fields, calendar }: Pick<BaseFooter, 'fields' | 'calendar'>,
): Source {
  return {
    file,
    fields,
    calendar,
    isParquet: true,
    widenedBy: ['1.0', '1.x'].includes(release) ? 'spark' : 'hudi',
  };
}

function parquetBlockSource(shape: TableShape, block: SliceBlock): Promise<Source> {
  return withFile(shape.table.storage, block.path, async (file) => {
    const footer = await readParquetFooter(embeddedFile(file, block));
    const fields = shape.columnNames.resolve(fieldsOfFooter(footer, file.name), block.instant, file.name);
    return parquetSource(shape, file.name, { fields, calendar: footer.calendar });
  });
}

export function avroBlockSource({ table, release, columnNames }: TableShape, block: SliceBlock): Source {
  const file = table.storage.describe(block.path);
  const fields = columnNames.resolve(
    parseSchema(block.header.schema ?? '', file).fields,
    block.instant,
    file,
  );
  if (block.type === 'hfile' && !table.config.hasMetaFields) {
    throw new UnsupportedError(
      `${file}: an HFile log block in a table without meta fields is not supported.`,
    );
  }
  return { file, fields, isParquet: false, widenedBy: release === '1.1' ? 'hudi' : 'avro' };
}

/** Checks how a delete block begins. One of Kryo's is decoded, since it can hold a class that is refused. */
function checkDeleteBlock({ table }: TableShape, block: SliceBlock): Promise<void> {
  return withFile(table.storage, block.path, async (file) => {
    const content = embeddedFile(file, block);
    if (deleteEncodingOf(await content.read(0, 8), content.size, file.name) === 'kryo')
      deleteListOf(await content.read(0, content.size), file.name);
  });
}
