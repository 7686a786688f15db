import { RefusedError } from '@laketender/common/errors';
import { INDEX_TYPES, indexTypeNamed } from '@laketender/contracts/writer-profile';
import type { FileGroup } from '@laketender/table-format/file-group/file-slice';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import {
  hasBuckets,
  writerProfileOf,
  type DeclaredWriters,
} from '@laketender/table-format/writers/writer-signs';

/** The writers' index is not in the table's properties, so a declaration is checked against the file ids. */
export async function checkDeclaredIndex(
  table: HudiTable,
  index: string,
  groups: FileGroup[],
): Promise<void> {
  const type = indexTypeNamed(index);
  if (type === null) {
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

/**
 * Refuses to replace file groups if the writers keep each key's location outside the table, since they would
 * go on writing to the replaced groups.
 */
export async function refuseOutsideLocations(
  table: HudiTable,
  writers: DeclaredWriters & { force?: boolean | undefined },
): Promise<void> {
  const { location } = table.storage;
  const { index, keepsLocationsOutside } = await writerProfileOf(table, writers);
  if (index === 'HBASE' || index === 'INMEMORY') {
    throw new RefusedError(
      `${location}: the index ${index} lies outside the table, and would not learn that keys have moved.`,
    );
  }
  if (writers.force || !keepsLocationsOutside) return;
  throw new RefusedError(
    `${location}: Flink writes this table, and keeps the file groups of keys in its own state. If its job only ` +
      'appends, declare that with --writer-job append. If it will start without that state, add --force.',
  );
}
