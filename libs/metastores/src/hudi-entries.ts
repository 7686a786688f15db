import type { Entry, Metastore } from './metastore.ts';

/** A Hudi table as a catalog lists it. */
export interface ListedTable {
  database: string;
  /** Without `_ro` or `_rt`. */
  table: string;
  /** As the catalog spells it. */
  location: string;
}

/** The entries of a merge-on-read table for read-optimized and for snapshot queries. */
export const SUFFIXES = ['_ro', '_rt'];

/** Lists a database's Hudi tables by name. The entries of one table count once. */
export async function hudiTablesIn(metastore: Metastore, database: string): Promise<ListedTable[]> {
  const tables = new Map<string, ListedTable>();
  for await (const entry of metastore.entriesIn(database)) {
    if (!isHudi(entry)) continue;
    const table = entry.name.replace(/(?<=.)_r[ot]$/, '');
    const location = locationOf(entry);
    tables.set(`${table} ${pathIn(location)}`, { database, table, location });
  }
  return [...tables].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, table]) => table);
}

/** Where Spark cannot describe a table to Hive, the entry's own location is a placeholder. */
export function locationOf({ serdeParameters, location }: Entry): string {
  return serdeParameters.path ?? location;
}

/** Returns a URL's path, which is the same however a writer spells the scheme and the host. */
export function pathIn(url: string): string {
  return url
    .replace(/^[\w+.-]+:(\/\/[^/]*)?/, '')
    .replace(/\/+/g, '/')
    .replace(/\/$/, '');
}

/** Hudi's sync tool, Spark, Flink and Glue's crawler each mark an entry in their own way. */
function isHudi({ inputFormat, parameters }: Entry): boolean {
  const marks = ['spark.sql.sources.provider', 'connector', 'classification', 'table_type'].map(
    (name) => parameters[name],
  );
  return (
    /\.hudi\.|\.hoodie\./.test(inputFormat) ||
    marks.some((mark) => /^(org\.apache\.)?hudi$/i.test(mark ?? ''))
  );
}
