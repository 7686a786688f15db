import type { DuckDBValue } from '@duckdb/node-api';
import * as format from '@laketender/table-format';
import type {
  Bound,
  ColumnRange,
  DataType,
  FileLayout,
  ParquetFooter,
  Primitive,
} from '@laketender/table-format';
import { duckdb } from '../duckdb/api.ts';
import { columnName, member, parquetScan, text } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { conformColumns } from '../merge/conform.ts';
import { checksumOf, rowHash, type RowSummary } from './checksum.ts';
import type { FileTarget, FinishedFile } from './finish-file.ts';

interface Measured {
  name: string;
  type: Primitive;
  value: string;
}

/** Reads a finished file as any other input is read, and gives its checksum and each column's range. */
export async function readBack(
  bench: Workbench,
  { path, name: fileName, hasKeys, schema: { fields } }: FileTarget,
  { columnSizes }: FinishedFile,
): Promise<RowSummary & { misnamedRows: number; columns: ColumnRange[] }> {
  const { layout, footer } = await checkedFooterOf(path);
  const source = {
    file: path,
    fields: format.fieldsOfFooter(footer, path),
    isParquet: true,
    widenedBy: 'hudi' as const,
  };
  const columns = conformColumns(source, fields).map((value, i) => `${value ?? 'NULL'} AS ${columnName(i)}`);
  const names = fields.map((_, i) => columnName(i));
  const measured = fields.flatMap(({ name, type }, i) => primitivesOf(name, type, columnName(i)));
  const leaves = [...columnSizes.keys()];
  // Comparing strings again would take as long as hashing them.
  const stated = measured.map(({ name, type }) =>
    type.kind === 'string' ? statedRange(layout, leaves.indexOf(name)) : null,
  );
  const counts = measured.map(({ value }) => `count(${value})`);
  const unstated = measured.filter((_, i) => !stated[i]);
  const ranges = unstated.map(({ value }) => `min(${value}), max(${value})`);
  const nameColumn = hasKeys && names[fields.findIndex(({ name }) => name === '_hoodie_file_name')];
  const isMisnamed = nameColumn ? `${nameColumn} IS DISTINCT FROM ${text(fileName)}` : 'false';
  const [[rows, sum, misnamedRows, ...found] = []] = await bench.run(
    `read back ${path}`,
    `SELECT count(*), coalesce(sum(${rowHash(fields, names)}), 0), count_if(${isMisnamed}), ${[...counts, ...ranges].join(', ')}
     FROM (SELECT ${columns.join(', ')} FROM ${parquetScan([await bench.link(path)], source.fields.length)})`,
  );
  const bounds = found.slice(counts.length).values();
  const nextBound = (type: Primitive): Bound | null => boundOf(bounds.next().value ?? null, type);
  return {
    rows: Number(rows),
    checksum: checksumOf(sum as bigint),
    misnamedRows: Number(misnamedRows),
    columns: measured.map(({ name, type }, i) => ({
      name,
      type,
      valueCount: Number(rows),
      nullCount: Number(rows) - Number(found[i]),
      compressedSize: columnSizes.get(name)?.compressed ?? 0,
      uncompressedSize: columnSizes.get(name)?.uncompressed ?? 0,
      ...(stated[i] ?? { min: nextBound(type), max: nextBound(type) }),
    })),
  };
}

async function checkedFooterOf(path: string): Promise<{ layout: FileLayout; footer: ParquetFooter }> {
  const file = await format.openLocalFile(path);
  try {
    return { layout: await format.checkPages(file), footer: await format.readParquetFooter(file) };
  } finally {
    await file.close();
  }
}

/** The range of a column of strings by the footer, if that is exact for every row group. */
function statedRange({ rowGroups }: FileLayout, leaf: number): { min: string; max: string } | null {
  const all = rowGroups.map(({ chunks }) => chunks[leaf]?.bounds);
  const exact = all.flatMap((bounds) =>
    bounds?.minIsExact && bounds.maxIsExact ? [bounds.min, bounds.max] : [],
  );
  if (all.length === 0 || exact.length < all.length * 2) return null;
  exact.sort((a, b) => Buffer.compare(a, b));
  return { min: Buffer.from(exact[0]!).toString(), max: Buffer.from(exact.at(-1)!).toString() };
}

/** The metadata table keeps statistics of primitives outside arrays and maps. */
function primitivesOf(name: string, type: DataType, value: string): Measured[] {
  if (format.isPrimitive(type)) return [{ name, type, value }];
  if (type.kind !== 'record') return [];
  return type.fields.flatMap((field, i) =>
    primitivesOf(`${name}.${field.name}`, field.type, member(value, i)),
  );
}

function boundOf(value: DuckDBValue, type: Primitive): Bound | null {
  if (value === null || typeof value !== 'object') return value;
  if (value instanceof duckdb.DuckDBDecimalValue) return value.value;
  if (value instanceof duckdb.DuckDBBlobValue) return Buffer.from(value.bytes);
  if (value instanceof duckdb.DuckDBDateValue) return value.days;
  if (!('micros' in value && 'unit' in type))
    throw new format.LaketenderError(`A ${type.kind} column has a bound of another type.`);
  if (type.unit === 'micros') return value.micros;
  return value instanceof duckdb.DuckDBTimeValue ? Number(value.micros / 1000n) : value.micros / 1000n;
}
