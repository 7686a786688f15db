import { joinPath, withFile, type Storage } from '@laketender/storage/storage';
import type { Field } from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { CalendarMark } from '@laketender/table-format/parquet/calendar';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { readParquetFooter, type ParquetNode } from '@laketender/table-format/parquet/footer';
import { compareText } from '@laketender/table-format/timeline/instant';
import { LRUCache } from 'lru-cache';
import { refuseUnplaceableTimestamps } from './julian.ts';

/** What the merge needs of a base file's footer. */
export interface BaseFooter {
  rows: number;
  codec: string | null;
  calendar: CalendarMark | null;
  /** Files with identical columns and calendar share this array. It is empty if the file has no rows. */
  fields: Field[];
  columns: ParquetNode[];
  /** The keys of the footer's key-value metadata. */
  marks: string[];
  /** The number of nulls in each leaf column. */
  nullCounts: number[];
}

interface Known {
  footers: LRUCache<string, BaseFooter>;
  fields: LRUCache<string, Pick<BaseFooter, 'fields' | 'columns'>>;
}

/**
 * Cached footers, by storage. A committed base file never changes, and a run reads each footer when it stages
 * and again when it executes.
 */
const knownOf = new WeakMap<Storage, Known>();

export async function baseFooterOf(
  storage: Storage,
  path: string,
  { size }: { size: number },
): Promise<BaseFooter> {
  const known: Known = knownOf.get(storage) ?? {
    footers: new LRUCache<string, BaseFooter>({ max: 20_000 }),
    fields: new LRUCache({ max: 64 }),
  };
  knownOf.set(storage, known);
  const key = `${size} ${path}`;
  const found = known.footers.get(key) ?? (await readFooter(storage, path, known.fields));
  known.footers.set(key, found);
  return found;
}

/** Returns the codec of the slices' newest base file, since a table's properties do not name its codec. */
export async function codecOfNewest(storage: Storage, slices: FileSlice[]): Promise<string | null> {
  const newest = slices
    .filter(({ baseFile }) => baseFile)
    .toSorted((a, b) => compareText(a.baseInstant, b.baseInstant))
    .at(-1);
  if (!newest?.baseFile) return null;
  const path = joinPath(newest.partition, newest.baseFile.name);
  return (await baseFooterOf(storage, path, newest.baseFile)).codec;
}

/**
 * Whether a rewrite of these slices must mark its calendar: Spark fails on an ancient date without the mark.
 * A rewrite of unmarked files gets none, since each reader's own settings say how to take their dates.
 */
export async function knowsCalendar(storage: Storage, slices: FileSlice[]): Promise<boolean> {
  for (const { partition, baseFile } of slices) {
    const footer = baseFile && (await baseFooterOf(storage, joinPath(partition, baseFile.name), baseFile));
    if (footer?.calendar) return true;
  }
  return false;
}

async function readFooter(storage: Storage, path: string, shared: Known['fields']): Promise<BaseFooter> {
  const footer = await withFile(storage, path, readParquetFooter);
  const { rowCount: rows, codec, columns, nullCounts, marks, calendar } = footer;
  const own = { rows, codec, nullCounts, marks };
  // Hudi writes an empty base file with whatever schema is at hand.
  if (rows === 0) return { ...own, calendar: null, fields: [], columns: [] };
  refuseUnplaceableTimestamps(footer, calendar, storage.describe(path));
  const key = JSON.stringify([columns, calendar?.isJulian || calendar?.isInt96Julian ? calendar : null]);
  const schema = shared.get(key) ?? {
    columns,
    fields: fieldsOfFooter(footer, storage.describe(path)),
  };
  shared.set(key, schema);
  return { ...own, ...schema, calendar };
}
