import {
  hasBuckets,
  hasFlinkFiles,
  RefusedError,
  type FileGroup,
  type HudiTable,
} from '@laketender/table-format';
import type { RunOptions } from './options.ts';

export { hasBuckets };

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

/** By the operator's word, or by the files that Flink keeps in the table. */
export async function isWrittenByFlink(
  table: HudiTable,
  { index = '', writerEngine = '' }: Writers = {},
): Promise<boolean> {
  return /flink/i.test(index + writerEngine) || hasFlinkFiles(table);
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
