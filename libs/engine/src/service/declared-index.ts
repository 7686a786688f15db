import { RefusedError, type FileGroup, type HudiTable } from '@laketender/table-format';
import type { RunOptions } from './options.ts';

type Writers = Pick<RunOptions, 'index' | 'writerEngine'>;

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
  table: HudiTable,
  index: string,
  groups: FileGroup[],
): Promise<void> {
  const type = indexTypeOf(index);
  if (!INDEX_TYPES.includes(type)) {
    throw new RefusedError(
      `The index type ${index} is not supported (supported: ${INDEX_TYPES.join(', ')}).`,
    );
  }
  if (groups.length === 0) return;
  const isBucketed = await hasBuckets(table, groups);
  if (isBucketed !== (type === 'BUCKET')) {
    throw new RefusedError(
      `${table.storage.location}: the index ${type} was declared, but the file groups are ${isBucketed ? '' : 'not '}` +
        "those of a bucket index. Declare the writers' hoodie.index.type.",
    );
  }
}

/** One random id in half a million looks like a bucket's, so most of them must. */
export async function hasBuckets({ storage }: HudiTable, groups: FileGroup[]): Promise<boolean> {
  return (
    groups.filter(({ fileId }) => BUCKET_FILE_ID.test(fileId)).length * 2 > groups.length ||
    (await storage.listNames('.hoodie/.bucket_index/consistent_hashing_metadata')).length > 0
  );
}

/** By the operator's word, or by the files that Flink keeps in the table. */
export async function isWrittenByFlink(
  { storage }: HudiTable,
  { index = '', writerEngine = '' }: Writers = {},
): Promise<boolean> {
  if (/flink/i.test(index + writerEngine)) return true;
  return (await storage.listNames('.hoodie/.aux')).some((name) => /^(view_storage_conf|ckp_meta)/.test(name));
}

/** A writer that keeps the keys' file groups outside the table would go on writing to groups that were replaced. */
export async function refuseOutsideLocations(
  table: HudiTable,
  writers: Writers & { force?: boolean | undefined },
): Promise<void> {
  const { location } = table.storage;
  const type = indexTypeOf(writers.index ?? '');
  if (type === 'HBASE' || type === 'INMEMORY') {
    throw new RefusedError(
      `${location}: the index ${type} lies outside the table, and would not learn that keys have moved.`,
    );
  }
  if (writers.force || !(await isWrittenByFlink(table, writers))) return;
  throw new RefusedError(
    `${location}: Flink writes this table, and keeps the file groups of keys in its own state. If its job only ` +
      'appends, or will start without that state, add --force.',
  );
}

function indexTypeOf(index: string): string {
  return index.toUpperCase().replaceAll('-', '_');
}
