import { RefusedError, type FileGroup, type HudiTable } from '@laketender/table-format';

/** The values of `hoodie.index.type`. */
const INDEX_TYPES = [
  'BLOOM',
  'GLOBAL_BLOOM',
  'SIMPLE',
  'GLOBAL_SIMPLE',
  'BUCKET',
  'RECORD_INDEX',
  'RECORD_LEVEL_INDEX',
  'GLOBAL_RECORD_LEVEL_INDEX',
  'INMEMORY',
  'HBASE',
  'FLINK_STATE',
];
/** A simple bucket index puts the bucket's number where a random id would begin. */
const BUCKET_FILE_ID = /^0000\d{4}-/;

/** The writers' index is not in the table's properties, so a declaration is checked against the file ids. */
export async function checkDeclaredIndex(
  { storage }: HudiTable,
  index: string,
  groups: FileGroup[],
): Promise<void> {
  const type = index.toUpperCase().replaceAll('-', '_');
  if (!INDEX_TYPES.includes(type)) {
    throw new RefusedError(
      `The index type ${index} is not supported (supported: ${INDEX_TYPES.join(', ')}).`,
    );
  }
  if (groups.length === 0) return;
  const hasBuckets =
    groups.every(({ fileId }) => BUCKET_FILE_ID.test(fileId)) ||
    (await storage.listNames('.hoodie/.bucket_index/consistent_hashing_metadata')).length > 0;
  if (hasBuckets !== (type === 'BUCKET')) {
    throw new RefusedError(
      `${storage.location}: the index ${type} was declared, but the file groups are ${hasBuckets ? '' : 'not '}` +
        "those of a bucket index. Declare the writers' hoodie.index.type.",
    );
  }
}
