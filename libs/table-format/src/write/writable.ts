import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { isExpressionIndex } from '../metadata-table/expression-index.ts';
import { PROPERTIES, type TableConfig } from '../properties/table-config.ts';
import { keyGeneratorOf } from '../record/key-generator.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { checkServiceable } from '../transaction/serviceable.ts';
import { fieldPathOf, type TableDesign } from './create-table.ts';
import type { WriteIndex } from './index-declaration.ts';

/** Refuses a table whose properties ask for a feature that our writer lacks, and names the feature. */
export async function checkWritable(table: HudiTable): Promise<void> {
  const { config, storage } = table;
  keyGeneratorOf(config, storage.describe(PROPERTIES));
  if (!config.hasMetaFields) refuseWriting(table, 'hoodie.populate.meta.fields=false');
  for (const key of ['hoodie.table.cdc.enabled', 'hoodie.datasource.write.drop.partition.columns'])
    if (config.properties.get(key)?.toLowerCase() === 'true') refuseWriting(table, key);
  refuseExpressionIndex(table);
  await checkServiceable(table);
}

/** A write adds values, for which only Spark can evaluate an index's function. */
export function refuseExpressionIndex(table: HudiTable): void {
  const index = table.config.metadataPartitions.find(isExpressionIndex);
  if (index !== undefined) refuseWriting(table, `the expression index ${index}`);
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

/** Whether an upsert that changes a row's partition moves its key out of the old partition. */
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

/** Refuses an existing table that differs from the settings that were given for creating it. */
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
