import { RefusedError } from '@laketender/common/errors';
import { OPERATION_FIELD, withMetaFields } from '@laketender/table-format/avro/table-schema';
import { latestSliceOf } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { resolveSchema } from '@laketender/table-format/file-system-view/resolve-schema';
import { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import { resolveClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import {
  declaredIndexOf,
  type IndexDeclaration,
  type WriteIndex,
} from '@laketender/table-format/write/index-declaration';
import { checkWritable, refuseWriting } from '@laketender/table-format/write/writable';
import { mergeReleaseOf } from '@laketender/table-format/writers/writer-release';
import { writerProfileOf, type DeclaredWriters } from '@laketender/table-format/writers/writer-signs';
import type { DuckDbSession } from '../duckdb/session.ts';
import { RuleSettings } from '../merge/rule-settings.ts';
import { shapeWith } from '../merge/table-shape.ts';
import { checkDeclaredIndex } from '../run/declared-index.ts';
import { newDestination, type Destination } from './destination.ts';
import { bucketCountOf, keyGenerationOf, sampleRows } from './stored-keys.ts';

/**
 * Throws, naming the cause, if a write would leave the table wrong. What `declared` says about the table is
 * checked against its stored rows.
 */
export async function openDestination(
  db: DuckDbSession,
  table: HudiTable,
  declared: IndexDeclaration & Pick<Destination, 'hasOwnKeys'> & DeclaredWriters,
): Promise<Destination> {
  await checkWritable(table);
  new RuleSettings(table, []).refuseCustomCode();
  const index = await declaredIndexOf(table, declared);
  const groups = await listFileGroups(table);
  await checkDeclaredIndex(table, index.index, groups);
  await refuseUnusableIndex(table, index, declared);
  const destination = newDestination(table.config, index, await mergeReleaseOf(table));
  destination.writersZone = table.timezone;

  const slices = groups.map(latestSliceOf).filter((slice) => slice !== null);
  const found = await resolveSchema(table, slices);
  const shape = found && (await shapeWith(table, found, slices));
  if (shape?.schema.fields.some(({ name }) => name === OPERATION_FIELD))
    refuseWriting(table, `the meta field ${OPERATION_FIELD}`);
  shape?.ruleFor(false);
  if (found) destination.schema = withMetaFields(found, []);
  if (declared.hasOwnKeys) return { ...destination, hasOwnKeys: true };
  const sample = shape ? await sampleRows(db, shape, slices) : [];
  Object.assign(destination, keyGenerationOf(table, destination, sample));
  if (index.lookup === 'bucket')
    destination.index.buckets = bucketCountOf(table, destination, groups, sample);
  return destination;
}

async function refuseUnusableIndex(
  table: HudiTable,
  { index, lookup }: WriteIndex,
  writers: DeclaredWriters,
): Promise<void> {
  for (const [folder, what] of [
    ['consistent_hashing_metadata', 'buckets by consistent hashing'],
    ['partition_bucket_index_meta', 'a number of buckets for each partition'],
  ])
    if ((await table.storage.listNames(`.hoodie/.bucket_index/${folder}`)).length > 0)
      refuseWriting(table, what!);
  if (lookup !== 'bucket' && (await writerProfileOf(table, writers)).engine === 'flink')
    refuseWriting(table, "Flink's state as its index, which would not learn of our keys,");
  const recordIndex = await RecordIndexChanges.open(table, instantTimeOf(0), await resolveClock(table));
  if (recordIndex?.isPartitioned) refuseWriting(table, 'a partitioned record index (RECORD_LEVEL_INDEX)');
  if (lookup === 'record-index' && !recordIndex)
    throw new RefusedError(
      `${table.storage.location}: the index ${index} was declared, but the metadata table has no record_index.`,
    );
}
