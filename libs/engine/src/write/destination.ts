import * as format from '@laketender/table-format';
import type {
  HudiTable,
  IndexDeclaration,
  TableConfig,
  TableSchema,
  WriteIndex,
} from '@laketender/table-format';
import type { DuckDbSession } from '../duckdb/session.ts';
import { RuleSettings } from '../merge/rule-settings.ts';
import { shapeWith } from '../merge/table-shape.ts';
import { checkDeclaredIndex } from '../service/declared-index.ts';
import { bucketCountOf, namesItsKeyField, sampleRows } from './stored-keys.ts';

/** All that decides how a record is keyed and encoded. */
export interface Destination {
  config: TableConfig;
  /** The table's index. `isGlobal` is set only if the table has partitions for a key to move between. */
  index: WriteIndex;
  /** The Hudi release of the table's other writers, whose bucket hashing Laketender must match. */
  release: format.MergeRelease;
  /** The table's schema, without the meta fields. */
  schema: TableSchema;
  /** Whether a key of one field is spelt `field:value`. */
  namesItsField: boolean;
  /** Whether a null in an upsert leaves the stored value as it is. */
  fillsGaps: boolean;
  /** Whether each change comes with its own record key. */
  hasOwnKeys?: boolean | undefined;
}

export function newDestination(
  config: TableConfig,
  index: WriteIndex,
  release: format.MergeRelease,
): Destination {
  const isComplex = format.keyGeneratorOf(config, 'The new table') === 'complex';
  return {
    config,
    release,
    index: { ...index, isGlobal: format.movesKeys(config, index) },
    schema: format.emptySchema(config.name),
    namesItsField: isComplex && config.version >= 9,
    fillsGaps: format.takesPartialUpdates(config),
  };
}

/**
 * Throws, naming the cause, if a write would leave the table wrong. What `declared` says about the table is
 * checked against its stored rows.
 */
export async function openDestination(
  db: DuckDbSession,
  table: HudiTable,
  declared: IndexDeclaration & Pick<Destination, 'hasOwnKeys'> & format.DeclaredWriters,
): Promise<Destination> {
  await format.checkWritable(table);
  new RuleSettings(table, []).refuseCustomCode();
  const index = await format.declaredIndexOf(table, declared);
  const groups = await format.listFileGroups(table);
  await checkDeclaredIndex(table, index.index, groups);
  await refuseUnusableIndex(table, index, declared);
  const destination = newDestination(table.config, index, await format.mergeReleaseOf(table));

  const slices = groups.map(format.latestSliceOf).filter((slice) => slice !== null);
  const found = await format.resolveSchema(table, slices);
  const shape = found && (await shapeWith(table, found, slices));
  if (shape?.schema.fields.some(({ name }) => name === format.OPERATION_FIELD))
    format.refuseWriting(table, `the meta field ${format.OPERATION_FIELD}`);
  shape?.ruleFor(false);
  if (found) destination.schema = format.withMetaFields(found, []);
  if (declared.hasOwnKeys) return { ...destination, hasOwnKeys: true };
  const sample = shape ? await sampleRows(db, shape, slices) : [];
  destination.namesItsField = namesItsKeyField(table, destination, sample);
  if (index.lookup === 'bucket')
    destination.index.buckets = bucketCountOf(table, destination, groups, sample);
  return destination;
}

async function refuseUnusableIndex(
  table: HudiTable,
  { index, lookup }: WriteIndex,
  writers: format.DeclaredWriters,
): Promise<void> {
  for (const [folder, what] of [
    ['consistent_hashing_metadata', 'buckets by consistent hashing'],
    ['partition_bucket_index_meta', 'a number of buckets for each partition'],
  ])
    if ((await table.storage.listNames(`.hoodie/.bucket_index/${folder}`)).length > 0)
      format.refuseWriting(table, what!);
  if (lookup !== 'bucket' && (await format.writerProfileOf(table, writers)).engine === 'flink')
    format.refuseWriting(table, "Flink's state as its index, which would not learn of our keys,");
  const recordIndex = await format.RecordIndexChanges.open(
    table,
    format.instantTimeOf(0),
    await format.resolveClock(table),
  );
  if (recordIndex?.isPartitioned)
    format.refuseWriting(table, 'a partitioned record index (RECORD_LEVEL_INDEX)');
  if (lookup === 'record-index' && !recordIndex)
    throw new format.RefusedError(
      `${table.storage.location}: the index ${index} was declared, but the metadata table has no record_index.`,
    );
}
