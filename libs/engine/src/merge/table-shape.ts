import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import {
  META_FIELDS,
  OPERATION_FIELD,
  withMetaFields,
  type DataType,
  type TableSchema,
} from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { ColumnNames } from '@laketender/table-format/file-system-view/column-names';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import {
  resolveSchema,
  SCHEMA_ON_READ_KEY,
  schemaOnReadOf,
  tableForSchemaAt,
} from '@laketender/table-format/file-system-view/resolve-schema';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { mergeReleaseOf, type MergeRelease } from '@laketender/table-format/writers/writer-release';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { withFlinkLayout } from './flink-layout.ts';
import type { MergeRule, Row } from './merge-rule.ts';
import { hasOperationField } from './operation-field.ts';
import { ruleOfRelease } from './rule-of-release.ts';
import { RuleSettings } from './rule-settings.ts';

/** All that the merge needs to know of a table. */
export interface TableShape {
  table: HudiTable;
  /**
   * The schema as in a base file: with the meta fields, which are null in a table that does not populate
   * them.
   */
  schema: TableSchema;
  /** `schema`, marked with the Parquet layouts that the table's new base files must have. */
  fileSchema: TableSchema;
  /** The entries that record the schema in a commit's extra metadata. */
  recorded: Record<string, string>;
  columnNames: ColumnNames;
  committed: CommittedFiles;
  release: MergeRelease;
  ruleFor(hasPartialBlocks: boolean): MergeRule;
  keyOf(row: Row): string;
}

/** Refuses a merge-on-read table whose rows only its writers' own code can merge. */
export function refuseCustomMerge(table: HudiTable): void {
  if (table.config.type === 'MERGE_ON_READ') new RuleSettings(table, []).refuseCustomCode();
}

/**
 * Resolves a table's shape. Returns null if the table has no schema yet, and so no rows. `declaring` is the
 * state of the table whose schema is wanted, if that is not the newest.
 */
export async function shapeOf(
  table: HudiTable,
  slices: FileSlice[],
  declaring = table,
): Promise<TableShape | null> {
  refuseCustomMerge(table);
  const found = await resolveSchema(declaring, slices);
  return found && shapeWith(table, found, slices, declaring);
}

/** The shape under a schema that a write is about to give the table. */
export async function shapeWith(
  table: HudiTable,
  found: TableSchema,
  slices: FileSlice[],
  declaring = table,
): Promise<TableShape> {
  const operation = (await hasOperationField(table, found, slices)) ? [OPERATION_FIELD] : [];
  const schema = withMetaFields(found, [...META_FIELDS, ...operation]);
  for (const field of schema.fields) refuseNameClashes(table, field.type, field.name);
  const settings = new RuleSettings(table, schema.fields);
  const isFlink = await followsFlink(table, settings);
  const release = await mergeReleaseOf(table);
  return {
    table,
    schema,
    fileSchema: await withFlinkLayout(table, schema, slices),
    recorded: await recordedSchemaOf(declaring, found),
    columnNames: await ColumnNames.of(table, declaring),
    committed: await CommittedFiles.of(table),
    release,
    ruleFor: (hasPartialBlocks) => ruleOfRelease(settings, { release, isFlink }, hasPartialBlocks),
    keyOf: (row) =>
      table.config.hasMetaFields ? row.column('_hoodie_record_key') : virtualKey(table, settings, row),
  };
}

/** The shape for a service's plan. A service that writes base files gives the plan's `time`. */
export async function shapeOfPlan(table: HudiTable, slices: FileSlice[], time?: string): Promise<TableShape> {
  const shape = await shapeOf(
    table,
    slices,
    time === undefined ? table : await tableForSchemaAt(table, time),
  );
  if (!shape) throw new RefusedError(`${table.storage.location} has a pending plan, but no schema.`);
  return shape;
}

/** Returns the entries that record the schema in a commit's extra metadata. */
export async function recordedSchemaOf(
  table: HudiTable,
  schema: TableSchema | null,
): Promise<Record<string, string>> {
  const onRead = await schemaOnReadOf(table);
  return {
    ...(schema && { schema: withMetaFields(schema, []).text }),
    ...(onRead && { [SCHEMA_ON_READ_KEY]: onRead.text }),
  };
}

/**
 * On table version 8, Flink and Spark merge with different code. A table that Flink created, as its key
 * generator shows, and that Flink writes, is merged as Flink does. Only storage decides this, so that every
 * reader agrees.
 */
async function followsFlink(table: HudiTable, settings: RuleSettings): Promise<boolean> {
  return (
    table.config.features.merge.flinkMergesUnlikeSpark &&
    /avro/i.test(keyGeneratorOf(settings) ?? '') &&
    (await writerProfileOf(table)).engine === 'flink'
  );
}

function keyGeneratorOf(settings: RuleSettings): string | undefined {
  return (
    settings.property('hoodie.table.keygenerator.class') ??
    settings.property('hoodie.table.keygenerator.type')
  );
}

/** DuckDB cannot hold a struct whose fields differ only in letter case. */
function refuseNameClashes(table: HudiTable, type: DataType, path: string): void {
  if (type.kind === 'array') refuseNameClashes(table, type.element.type, path);
  if (type.kind === 'map') refuseNameClashes(table, type.value.type, path);
  if (type.kind !== 'record') return;
  if (new Set(type.fields.map(({ name }) => name.toLowerCase())).size < type.fields.length) {
    throw new UnsupportedError(
      `${table.storage.location}: the column ${path} has fields whose names differ only in case, which is not supported.`,
    );
  }
  for (const field of type.fields) refuseNameClashes(table, field.type, `${path}.${field.name}`);
}

/** Without meta fields, a row's key is the text of its key field, as the deletes in the log spell it. */
function virtualKey({ config }: HudiTable, settings: RuleSettings, row: Row): string {
  const generator = keyGeneratorOf(settings);
  if (generator !== undefined && !/simple|non_?partition/i.test(generator)) {
    settings.refuse(`the key generator ${generator} in a table without meta fields`);
  }
  const column =
    config.recordKeyFields.length === 1 ? settings.column(config.recordKeyFields[0] ?? '') : undefined;
  if (!column || !['string', 'int', 'long'].includes(column.type.kind)) {
    settings.refuse('a record key other than one string, int or long field, in a table without meta fields,');
  }
  return `CAST(${column.of(row)} AS VARCHAR)`;
}
