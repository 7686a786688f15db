import { RefusedError, UnsupportedError } from '../errors.ts';
import { keyGeneratorOf } from '../record/key-generator.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { PROPERTIES, type TableConfig } from '../table/table-config.ts';
import { checkServiceable } from '../transaction/serviceable.ts';
import { fieldPathOf, type TableDesign } from './create-table.ts';
import type { WriteIndex } from './index-declaration.ts';

/** Refuses, by name, a table whose properties ask for what our writer does not do. */
export async function checkWritable(table: HudiTable): Promise<void> {
  const { config, storage } = table;
  keyGeneratorOf(config, storage.describe(PROPERTIES));
  if (!config.hasMetaFields) refuseWriting(table, 'hoodie.populate.meta.fields=false');
  for (const key of ['hoodie.table.cdc.enabled', 'hoodie.datasource.write.drop.partition.columns'])
    if (config.properties.get(key)?.toLowerCase() === 'true') refuseWriting(table, key);
  await checkServiceable(table);
}

export function refuseWriting({ storage }: HudiTable, what: string): never {
  throw new UnsupportedError(`${storage.location}: writing to a table with ${what} is not supported.`);
}

/** Whether a null in an upsert leaves the stored value as it is. */
export function takesPartialUpdates({ properties }: TableConfig): boolean {
  return (
    properties.get('hoodie.table.partial.update.mode') === 'IGNORE_DEFAULTS' ||
    /\.(PartialUpdate|OverwriteNonDefaults)\w*Payload$/.test(
      properties.get('hoodie.compaction.payload.class') ?? '',
    )
  );
}

/** Whether a key goes to another partition when its row does. */
export function movesKeys(config: TableConfig, { index, isGlobal }: WriteIndex): boolean {
  if (!isGlobal || config.partitionFields.length === 0) return false;
  const obstacle = takesPartialUpdates(config)
    ? 'partial updates'
    : config.orderingFields.length > 1 && 'several ordering fields';
  if (!obstacle) return true;
  throw new UnsupportedError(
    `Moving keys between partitions, as the index ${index} does, is not supported with ${obstacle}.`,
  );
}

/** What would make a new table must agree with one that exists. */
export function assertAsDesigned(location: string, config: TableConfig, design: Partial<TableDesign>): void {
  const fields = (names: string[] | undefined): string | undefined => names?.map(fieldPathOf).join();
  const facts = [
    ['key', fields(design.key), fields(config.recordKeyFields)],
    ['partitioning', fields(design.partitionBy), fields(config.partitionFields)],
    ['ordering field', fields(design.ordering?.split(',')), fields(config.orderingFields)],
    ['type', design.type, config.type],
    ['table version', design.version?.toString(), String(config.version)],
    [
      'way of updating',
      design.partialUpdates ? 'partial' : undefined,
      takesPartialUpdates(config) ? 'partial' : 'whole rows',
    ],
  ];
  for (const [what, given, actual] of facts)
    if (given !== undefined && given.toLowerCase() !== actual?.toLowerCase())
      throw new RefusedError(`${location}: its ${what} is ${actual || 'none'}, and not ${given || 'none'}.`);
}
