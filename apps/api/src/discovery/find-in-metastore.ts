import { messageOf } from '@laketender/common/errors';
import { hudiTablesIn } from '@laketender/metastores/hudi-entries';
import type { Metastore } from '@laketender/metastores/metastore';
import type { TableRoots } from '@laketender/security/table-roots';
import { resolveCatalogLocation } from '../metastores/catalog-location.ts';
import type { Find } from './finds.ts';

/** Yields the Hudi tables of a metastore's databases, or of the chosen ones, and the databases that could not be read. */
export async function* findInMetastore(
  metastore: Metastore,
  { name, databases }: { name: string; databases: string[] | undefined },
  roots: TableRoots,
  signal: AbortSignal,
): AsyncGenerator<Find> {
  try {
    const known = await metastore.databases();
    for (const database of databases ?? known) {
      if (signal.aborted) return;
      try {
        if (!known.includes(database))
          throw new Error(`The metastore ${name} shows no database ${database}.`);
        for (const { table, location } of await hudiTablesIn(metastore, database)) {
          const found = { key: `${database}.${table}`, place: { metastore: name, database, table } };
          yield await resolveCatalogLocation(roots, location).then(
            (path) => ({ ...found, path }),
            (error: unknown) => ({ ...found, path: found.key, error: messageOf(error) }),
          );
        }
      } catch (error) {
        yield { key: database, path: database, error: messageOf(error) };
      }
    }
  } finally {
    metastore.close();
  }
}
