import {
  fieldsWithin,
  META_FIELDS,
  OPERATION_FIELD,
  parseSchema,
  withMetaFields,
  type DataType,
  type Field,
} from '@laketender/table-format/avro/table-schema';
import { BLOOM_FOOTER_KEYS } from '@laketender/table-format/bloom/bloom-filter';
import { isDropped } from '@laketender/table-format/file-system-view/column-names';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { JULIAN_MARKS } from '@laketender/table-format/parquet/calendar';
import type { ParquetNode } from '@laketender/table-format/parquet/footer';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { VerificationError, type WrittenFile } from '../base-file/write-base-file.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';

/** Footer metadata keys that do not affect how values are read, or that are written anew for each file. */
const REPLACEABLE_MARKS = new Set<string>([
  ...Object.values(BLOOM_FOOTER_KEYS),
  'com.uber.hoodie.bloomfilter',
  'hoodie.vector.columns',
  'parquet.avro.schema',
  'avro.schema',
  'writer.model.name',
  'original.created.by',
  'org.apache.spark.sql.parquet.row.metadata',
  'ARROW:schema',
  // The values are converted from the Julian calendar. The key with Spark's version, which must stay, then
  // tells readers so.
  ...JULIAN_MARKS,
]);

/** The names of the wrapper levels in Parquet lists and maps, which differ between writers. */
const WRAPPER = /^(list|bag|array|array_element|element|item|map|key_value|key|value|.*_tuple)$/;

/** Logical types that may be lost: a schema can turn a string into bytes, and has no narrow integers. */
const REPLACEABLE_TYPES = new Set([null, 'STRING', 'ENUM', 'INTEGER']);

/**
 * Throws if the slices have a column, a type, a footer metadata key or values that the new files lack.
 * `touchedRows` is the number of base rows whose key is in a log.
 */
export async function checkCarriedOver(
  table: HudiTable,
  slices: PreparedSlice[],
  outputs: Pick<WrittenFile, 'stored' | 'columns'>[],
  touchedRows: number,
): Promise<void> {
  const [output] = outputs;
  if (!output) return;
  const lacks = (path: string, what: string): never => {
    throw new VerificationError(
      `${table.storage.describe(path)} has ${what}, which the new file lacks, so nothing was committed.`,
    );
  };
  const leaves = leavesOf(output.stored.columns);
  const paths = new Set(leaves.map(({ path }) => path));
  const types = new Set(leaves.map(({ path, type }) => `${type} ${path}`));
  const checked = new Set<object>();
  for (const { path, instant, fields, columns } of slices.flatMap(inputsOf)) {
    if (checked.has(fields)) continue;
    checked.add(fields);
    for (const column of pathsOf(fields).filter((each) => !paths.has(each)))
      if (!(await wasDropped(table, column, instant))) lacks(path, `the column ${column}`);
    for (const leaf of leavesOf(withCurrentNames(columns, fields))) {
      if (
        !REPLACEABLE_TYPES.has(leaf.type) &&
        paths.has(leaf.path) &&
        !types.has(`${leaf.type} ${leaf.path}`)
      )
        lacks(path, `the type ${leaf.type} in the column ${leaf.name}`);
    }
  }
  const bases = slices.flatMap(({ base }) => base ?? []);
  for (const { path, marks } of bases) {
    const lost = marks.find((mark) => !REPLACEABLE_MARKS.has(mark) && !output.stored.keyValues.has(mark));
    if (lost !== undefined) lacks(path, `the footer mark ${lost}`);
  }
  for (const [column, values] of valuesIn(bases)) {
    const ranges = outputs.flatMap(({ columns }) => columns.filter(({ name }) => name === column));
    const kept = ranges.reduce((sum, { valueCount, nullCount }) => sum + valueCount - nullCount, 0);
    if (ranges.length > 0 && kept < values - touchedRows)
      lacks(bases[0]!.path, `${values - touchedRows - kept} or more values in the column ${column}`);
  }
}

interface Input {
  path: string;
  instant: string;
  fields: Field[];
  /** Empty for a log block. */
  columns: ParquetNode[];
}

function inputsOf({ slice, base, log }: PreparedSlice): Input[] {
  const blocks = (log?.blocks ?? []).flatMap(({ path, instant, group }) =>
    group ? { path, instant, fields: group.fields, columns: [] } : [],
  );
  return base ? [{ ...base, instant: slice.baseInstant }, ...blocks] : blocks;
}

/** Whether a writer declared the column when it wrote `instant`, and the table's schema has since lost it. */
async function wasDropped(table: HudiTable, column: string, instant: string): Promise<boolean> {
  // `accountForKeys` checks this column, and a compaction leaves no changelog rows.
  if (column === OPERATION_FIELD) return true;
  const declared = await declaredSchemaOf(table);
  if (!declared || pathsOf(withMetaFields(declared, META_FIELDS).fields).includes(column)) return false;
  const write = table.timeline.completedWrites.find(({ time }) => time === instant);
  const recorded = write && (await table.timeline.commitMetadata(write)).extraMetadata.schema;
  if (!write || !recorded?.startsWith('{')) return true;
  const file = table.storage.describe(table.timeline.pathOf(write));
  return pathsOf(parseSchema(recorded, file).fields).includes(column);
}

/** Counts the non-null values of each column that has statistics in the footers. */
function valuesIn(bases: NonNullable<PreparedSlice['base']>[]): Map<string, number> {
  const values = new Map<string, number>();
  for (const { columns, fields, nullCounts, rows } of bases) {
    for (const [i, { name }] of leavesOf(withCurrentNames(columns, fields)).entries())
      values.set(name, (values.get(name) ?? 0) + (rows - (nullCounts[i] ?? NaN) || 0));
  }
  return values;
}

/** Gives a file's columns the names of its `fields`, which schema-on-read can have changed. */
function withCurrentNames(nodes: ParquetNode[], fields: Field[]): ParquetNode[] {
  if (fields.every(({ storedName }) => storedName === undefined)) return nodes;
  return nodes.map((node) => {
    const field = fields.find(({ name, storedName = name }) => storedName === node.name);
    // A node that is no field is a level of a list or a map.
    const children = withCurrentNames(node.children, field ? fieldsWithin(field.type) : fields);
    return { ...node, name: field?.name ?? node.name, children };
  });
}

interface Leaf {
  /** The column's path, as Parquet spells it. */
  name: string;
  /** The path without wrapper levels, which is the same in every writer's layout. */
  path: string;
  type: string | null;
}

function leavesOf(nodes: ParquetNode[], parents: string[] = []): Leaf[] {
  return nodes.flatMap(({ name, physicalType, logicalType, children }) => {
    const names = [...parents, name];
    if (physicalType === null) return leavesOf(children, names);
    const type = physicalType === 'INT96' ? 'TIMESTAMP' : logicalType;
    return [{ name: names.join('.'), path: pathOf(names), type }];
  });
}

function pathsOf(fields: Field[], parents: string[] = []): string[] {
  const within = (type: DataType, names: string[]): string[] => {
    if (type.kind === 'record') return pathsOf(type.fields, names);
    if (type.kind === 'array') return within(type.element.type, names);
    return type.kind === 'map' ? within(type.value.type, names) : [pathOf(names)];
  };
  return fields.flatMap((field) => (isDropped(field) ? [] : within(field.type, [...parents, field.name])));
}

function pathOf(names: string[]): string {
  return names
    .filter((name, depth) => depth === 0 || !WRAPPER.test(name))
    .join('.')
    .toLowerCase();
}
