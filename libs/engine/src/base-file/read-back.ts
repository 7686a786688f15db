import type { DuckDBValue } from '@duckdb/node-api';
import { LaketenderError } from '@laketender/common/errors';
import { openLocalFile } from '@laketender/storage/local/local-file';
import {
  isPrimitive,
  type DataType,
  type Field,
  type Primitive,
} from '@laketender/table-format/avro/table-schema';
import type { Bound, ColumnRange } from '@laketender/table-format/metadata-table/new-base-file';
import { checkPages } from '@laketender/table-format/parquet/check-pages';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { readParquetFooter, type ParquetFooter } from '@laketender/table-format/parquet/footer';
import type { FileLayout } from '@laketender/table-format/parquet/thrift';
import { duckdb } from '../duckdb/api.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, member, parquetScan, text } from '../duckdb/sql.ts';
import { conformColumns } from '../merge/conform.ts';
import { aggregatesByFile } from './by-file.ts';
import { checksumOf, rowHash, type RowSummary } from './checksum.ts';
import type { FileTarget, FinishedFile } from './finish-file.ts';

export interface Measured {
  name: string;
  type: Primitive;
  value: string;
}

export interface FoundInFile extends RowSummary {
  misnamedRows: number;
  stored: ParquetFooter;
  columns: ColumnRange[];
}

/**
 * Reads finished files the way any other input is read, and returns each one's checksum and column ranges.
 */
export async function readBack(
  db: DuckDbSession,
  files: (Pick<FileTarget, 'name' | 'path'> & FinishedFile)[],
  { hasKeys, schema: { fields } }: Pick<FileTarget, 'schema' | 'hasKeys'>,
): Promise<FoundInFile[]> {
  const [first] = files;
  if (!first) return [];
  const measured = fields.flatMap(({ name, type }, i) => primitivesOf(name, type, columnName(i)));
  const leaves = [...first.columnSizes.keys()];
  const links: string[] = [];
  const stated: ReturnType<typeof statedRange>[][] = [];
  const footers: ParquetFooter[] = [];
  for (const { path } of files) {
    const { layout, footer } = await checkedFooterOf(path);
    footers.push(footer);
    links.push(await db.link(path));
    // String ranges come from the footer, since comparing the strings would take as long as hashing them.
    stated.push(
      measured.map(({ name, type }) =>
        type.kind === 'string' ? statedRange(layout, leaves.indexOf(name)) : null,
      ),
    );
  }
  const unstated = [...measured.keys()].filter((i) => stated.some((ranges) => !ranges[i]));

  const names = fields.map((_, i) => columnName(i));
  const nameColumn = hasKeys && names[fields.findIndex(({ name }) => name === '_hoodie_file_name')];
  const ownName =
    files.length === 1
      ? text(first.name)
      : `[${files.map(({ name }) => text(name)).join(', ')}][file_index::BIGINT + 1]`;
  const aggregates = [
    'count(*)',
    `sum(${rowHash(fields, names)})`,
    `count_if(${nameColumn ? `${nameColumn} IS DISTINCT FROM ${ownName}` : 'false'})`,
    ...measured.map(({ value }) => `count(${value})`),
    ...unstated.flatMap((i) => [`min(${measured[i]!.value})`, `max(${measured[i]!.value})`]),
  ];
  const scan = `(${storedRows(links, footers[0]!, fields)})`;
  const task = `read back ${files.map(({ path }) => path).join(', ')}`;
  const results = await aggregatesByFile(db, task, aggregates, scan, files.length);
  return results.map(([rows = 0, sum, misnamedRows, ...found], file) => ({
    rows: Number(rows),
    checksum: checksumOf((sum ?? 0n) as bigint),
    stored: footers[file]!,
    misnamedRows: Number(misnamedRows ?? 0),
    columns: measured.map(({ name, type }, i) => {
      const sizes = files[file]!.columnSizes.get(name);
      const bound = (side: number): Bound | null =>
        boundOf(found[measured.length + unstated.indexOf(i) * 2 + side] ?? null, type);
      return {
        name,
        type,
        valueCount: Number(rows),
        nullCount: Number(rows) - Number(found[i] ?? 0),
        compressedSize: sizes?.compressed ?? 0,
        uncompressedSize: sizes?.uncompressed ?? 0,
        ...(stated[file]![i] ?? { min: bound(0), max: bound(1) }),
      };
    }),
  }));
}

/**
 * A query for the `file_index` and the columns, by position, of finished files that have the columns of
 * `footer`.
 */
export function storedRows(links: string[], footer: ParquetFooter, fields: Field[]): string {
  const file = links[0] ?? '';
  const source = {
    file,
    fields: fieldsOfFooter(footer, file),
    isParquet: true,
    widenedBy: 'hudi' as const,
  };
  const columns = conformColumns(source, fields).map((value, i) => `${value ?? 'NULL'} AS ${columnName(i)}`);
  return `SELECT file_index, ${columns.join(', ')} FROM ${parquetScan(links, source.fields.length)}`;
}

async function checkedFooterOf(path: string): Promise<{ layout: FileLayout; footer: ParquetFooter }> {
  const file = await openLocalFile(path);
  try {
    return { layout: await checkPages(file), footer: await readParquetFooter(file) };
  } finally {
    await file.close();
  }
}

/** Returns a string column's range from the footer, or null unless every row group has exact bounds. */
function statedRange({ rowGroups }: FileLayout, leaf: number): { min: string; max: string } | null {
  const all = rowGroups.map(({ chunks }) => chunks[leaf]?.bounds);
  const exact = all.flatMap((bounds) =>
    bounds?.minIsExact && bounds.maxIsExact ? [bounds.min, bounds.max] : [],
  );
  if (all.length === 0 || exact.length < all.length * 2) return null;
  exact.sort((a, b) => Buffer.compare(a, b));
  return { min: Buffer.from(exact[0]!).toString(), max: Buffer.from(exact.at(-1)!).toString() };
}

/**
 * Lists the primitives outside arrays and maps, which are those that the metadata table has statistics for.
 */
export function primitivesOf(name: string, type: DataType, value: string): Measured[] {
  if (isPrimitive(type)) return [{ name, type, value }];
  if (type.kind !== 'record') return [];
  return type.fields.flatMap((field, i) =>
    primitivesOf(`${name}.${field.name}`, field.type, member(value, i)),
  );
}

export function boundOf(value: DuckDBValue, type: Primitive): Bound | null {
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof duckdb.DuckDBDecimalValue) return value.value;
  if (value instanceof duckdb.DuckDBBlobValue) return Buffer.from(value.bytes);
  if (value instanceof duckdb.DuckDBDateValue) return value.days;
  if (!('micros' in value && 'unit' in type))
    throw new LaketenderError(`A ${type.kind} column has a bound of another type.`);
  if (type.unit === 'micros') return value.micros;
  return value instanceof duckdb.DuckDBTimeValue ? Number(value.micros / 1000n) : value.micros / 1000n;
}
