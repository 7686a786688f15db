import { openLocalFile } from '@laketender/storage/local/local-file';
import { isPrimitive } from '@laketender/table-format/avro/table-schema';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { readFileLayout } from '@laketender/table-format/parquet/thrift';
import { pageResourcesOf } from '../base-file/move-pages.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, sqlType } from '../duckdb/sql.ts';
import { neededColumns } from '../merge/narrow-slice.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import { INFLATE_COLUMNS } from '../pages/inflate-columns.ts';
import type { SourceGroup } from '../pages/sources.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { onThread } from '../threads/pool.ts';
import { KeyVersions } from '../verification/key-versions.ts';
import {
  canMoveStaged,
  groupsOfInput,
  groupsOfScratchFile,
  movesPages,
  positionsIn,
} from './page-sources.ts';
import type { RewriteSite } from './site.ts';

// The merge, its verification and the new file all read a base file's keys, and inflating them is most of what
// that takes. So the columns that decide the merge are inflated once, into a scratch file.

export interface NarrowSlice {
  /** The slice, with a base file that has only those columns. Its merge can give `winners`, but no rows. */
  slice: PreparedSlice;
  /** The row groups of the whole base file. Call it once the merge has ended. */
  baseGroups(): Promise<SourceGroup[]>;
  /** The key-value metadata of the base file, if Laketender wrote it, and its bloom filter can so be trusted. */
  ownFooter(): Promise<Map<string, string> | undefined>;
}

/** For fewer rows, a scratch file costs more than it saves. */
const MIN_ROWS = 40_000;
/** No query may read a column that was left out, and one that did would fail on this name. */
const LEFT_OUT = 'column_left_out';

/** Returns null for a small slice, and unless its pages are sure to be movable. */
export async function narrowed(
  db: DuckDbSession,
  { shape, memoryBytes }: Pick<RewriteSite, 'shape' | 'memoryBytes'>,
  prepared: PreparedSlice,
): Promise<NarrowSlice | null> {
  const { base, log } = prepared;
  if (!base || base.rows < MIN_ROWS || !log || log.rule.fill || !movesPages(shape)) return null;
  if (
    [...log.projections].some(
      ([group, projection]) => group.isParquet || !canMoveStaged(shape, group.fields, projection),
    )
  )
    return null;
  const { fields } = shape.fileSchema;
  const needed = neededColumns(shape, log, new KeyVersions(shape).columns.join());
  const kept = fields.filter((_, i) => needed.has(i));
  if (!kept.every(({ type }) => isPrimitive(type)) || !positionsIn(shape, base.fields, base.projection))
    return null;

  const { storage } = shape.table;
  const file = {
    path: await db.fetch(storage, base.path),
    name: storage.describe(base.path),
    fields: base.fields,
  };
  const groups = await groupsOfInput(shape, file, base.projection);
  const { leaves } = parquetSchemaOf(fields);
  const keptLeaves = kept.map(({ name }) => leaves.findIndex(({ path }) => path[0] === name));
  if (!groups?.every(({ chunks }) => keptLeaves.every((leaf) => chunks[leaf]?.isInForm))) return null;

  const path = db.newFile();
  const order = {
    path,
    fields: kept,
    groups: groups.map(({ chunks }) => keptLeaves.map((leaf) => chunks[leaf]!)),
  };
  const copy = onThread(INFLATE_COLUMNS, order, { ...pageResourcesOf(memoryBytes), signal: db.signal }).then(
    () => path,
  );
  const columns = fields.map((field) =>
    kept.includes(field) ? `CAST(${columnName(kept.indexOf(field))} AS ${sqlType(field.type)})` : LEFT_OUT,
  );
  return {
    slice: {
      ...prepared,
      base: { ...base, copy, projection: { width: kept.length, columns, absent: new Set() } },
    },
    async baseGroups() {
      for (const [i, { chunks }] of (await groupsOfScratchFile(kept, path)).entries())
        keptLeaves.forEach(
          (leaf, at) => (groups[i]!.chunks[leaf]!.inflated = { ...chunks[at]!, name: file.name }),
        );
      return groups;
    },
    async ownFooter() {
      const opened = await openLocalFile(file.path, file.name);
      try {
        const isOwn = (await readFileLayout(opened)).writer.startsWith('laketender ');
        return isOwn ? (await readParquetFooter(opened)).keyValues : undefined;
      } finally {
        await opened.close();
      }
    },
  };
}
