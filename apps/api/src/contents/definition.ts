import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { Columns, Index, Property } from '@laketender/contracts/table-contents';
import { sum } from '@laketender/observer/quantities';
import { joinPath } from '@laketender/storage/storage';
import { redact } from '@laketender/store/text/redaction';
import { isMetaField, type DataType, type Field } from '@laketender/table-format/avro/table-schema';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { readIndexDefinitions } from '@laketender/table-format/metadata-table/index-definitions';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { listProperty } from '@laketender/table-format/properties/table-config';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { pageThrough } from '../http/paging.ts';

export async function columns(table: HudiTable): Promise<Columns> {
  const { recordKeyFields, partitionFields, orderingFields } = table.config;
  const schema = await declaredSchemaOf(table);
  return {
    columns: flatten(schema?.fields.filter(({ name }) => !isMetaField(name)) ?? [], '', 0),
    avro: schema?.text ?? null,
    recordKey: recordKeyFields,
    partitionBy: partitionFields,
    orderBy: orderingFields,
  };
}

/**
 * Lists a table's properties with secrets redacted. A writer can leave any setting there, even a password.
 */
export function properties({ config }: HudiTable, query: PageQuery): Page<Property> {
  const safe = redact(Object.fromEntries(config.properties)) as Record<string, string>;
  return pageThrough(
    Object.entries(safe).map(([name, value]) => ({ name, value })),
    query,
    ({ name }) => name,
  );
}

export async function indexes(table: HudiTable, query: PageQuery): Promise<Page<Index>> {
  const { properties, metadataPartitions } = table.config;
  const building = listProperty(properties, 'hoodie.table.metadata.partitions.inflight');
  const { items: names, next } = pageThrough(
    [...new Set([...metadataPartitions, ...building])],
    query,
    (name) => name,
  );
  const definitions = await readIndexDefinitions(table);
  const items: Index[] = [];
  for (const name of names) {
    const entries = await table.storage.list(joinPath(METADATA_FOLDER, name));
    const files = entries.filter((entry) => parseBaseFileName(entry.name) ?? parseLogFileName(entry.name));
    items.push({
      name,
      state: building.includes(name) ? 'building' : 'ready',
      columns: definitions.get(name)?.columns ?? [],
      files: files.length,
      bytes: sum(files, ({ size }) => size),
    });
  }
  return { items, next };
}

function flatten(fields: Field[], prefix: string, depth: number): Columns['columns'] {
  return fields.flatMap(({ name, type, nullable }) => [
    { name: prefix + name, depth, type: nameOf(type), nullable },
    ...flatten(fieldsIn(type), `${prefix}${name}.`, depth + 1),
  ]);
}

function fieldsIn(type: DataType): Field[] {
  if (type.kind === 'array') return fieldsIn(type.element.type);
  if (type.kind === 'map') return fieldsIn(type.value.type);
  return type.kind === 'record' ? type.fields : [];
}

function nameOf(type: DataType): string {
  if (type.kind === 'array') return `array<${nameOf(type.element.type)}>`;
  if (type.kind === 'map') return `map<string, ${nameOf(type.value.type)}>`;
  if (type.kind === 'decimal') return `decimal(${type.precision}, ${type.scale})`;
  if (type.kind === 'fixed') return `fixed(${type.size})`;
  if (type.kind === 'timestamp') return `${type.utc ? '' : 'local-'}timestamp-${type.unit}`;
  return type.kind === 'time' ? `time-${type.unit}` : type.kind;
}
