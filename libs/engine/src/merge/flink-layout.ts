import { joinPath } from '@laketender/storage/storage';
import type { DataType, TableSchema } from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText } from '@laketender/table-format/timeline/instant';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { baseFooterOf } from './base-footers.ts';

/**
 * The schema, marked with the Parquet layouts that Flink's reader needs, if Flink writes the table:
 * - Before table version 9, it finds a list of records only in two levels, and silently reads any other as
 *   empty.
 * - Inside a list or a map, it reads timestamps only as INT96. Hudi's rewrites fail on INT96 before version
 *   9, so there we write it only for a column that has it already.
 */
export async function withFlinkLayout(
  table: HudiTable,
  schema: TableSchema,
  slices: FileSlice[],
): Promise<TableSchema> {
  const root: DataType = { kind: 'record', fields: schema.fields };
  if (!isAffected(root) || (await writerProfileOf(table)).engine !== 'flink') return schema;
  const { rewritesNestedInt96, flinkNeedsTwoLevelLists } = table.config.features.columns;

  function marked(type: DataType, stored: DataType | undefined, isRepeated: boolean): DataType {
    switch (type.kind) {
      case 'record':
        return {
          ...type,
          fields: type.fields.map((field) => ({
            ...field,
            type: marked(field.type, memberOf(stored, field.name), isRepeated),
          })),
        };
      case 'map':
        return {
          ...type,
          value: {
            ...type.value,
            type: marked(type.value.type, stored?.kind === 'map' ? stored.value.type : undefined, true),
          },
        };
      case 'array': {
        const element = {
          ...type.element,
          type: marked(type.element.type, elementOf(stored, type.element.type), true),
        };
        return flinkNeedsTwoLevelLists && element.type.kind === 'record'
          ? { ...type, element, twoLevel: true }
          : { ...type, element };
      }
      case 'timestamp': {
        const isStoredSo = stored?.kind === 'timestamp' && stored.int96;
        return isRepeated && (isStoredSo || (rewritesNestedInt96 && type.utc))
          ? { ...type, int96: true }
          : type;
      }
      default:
        return type;
    }
  }
  const stored = await newestColumnsOf(table, slices);
  return {
    ...schema,
    fields: schema.fields.map((field) => ({
      ...field,
      type: marked(field.type, memberOf(stored, field.name), false),
    })),
  };
}

function isAffected(type: DataType, isRepeated = false): boolean {
  if (type.kind === 'array')
    return type.element.type.kind === 'record' || isAffected(type.element.type, true);
  if (type.kind === 'map') return isAffected(type.value.type, true);
  if (type.kind === 'record') return type.fields.some((field) => isAffected(field.type, isRepeated));
  return isRepeated && type.kind === 'timestamp';
}

async function newestColumnsOf({ storage }: HudiTable, slices: FileSlice[]): Promise<DataType | undefined> {
  const newest = slices
    .filter(({ baseFile }) => baseFile?.format === 'parquet')
    .sort((a, b) => compareText(a.baseInstant, b.baseInstant))
    .at(-1);
  if (!newest?.baseFile) return undefined;
  const { fields } = await baseFooterOf(
    storage,
    joinPath(newest.partition, newest.baseFile.name),
    newest.baseFile,
  );
  return { kind: 'record', fields };
}

function memberOf(record: DataType | undefined, name: string): DataType | undefined {
  return record?.kind === 'record' ? record.fields.find((field) => field.name === name)?.type : undefined;
}

/**
 * Returns a stored list's element type. Flink's three levels under the name `array` look like a two-level
 * list of records.
 */
function elementOf(list: DataType | undefined, wanted: DataType): DataType | undefined {
  if (list?.kind !== 'array') return undefined;
  const { type } = list.element;
  return type.kind === 'record' && wanted.kind !== 'record' ? type.fields[0]?.type : type;
}
