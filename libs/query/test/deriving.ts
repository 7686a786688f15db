import { openWritableStorage } from '@laketender/storage/open-storage';
import { createTable } from '@laketender/table-format/write/create-table';
import { ask } from '../../../testing/queries.ts';
import { newPath, NO_LOCK } from '../../../testing/writing.ts';
import { designDerived } from '../src/derived-table/design.ts';
import { refreshDerived } from '../src/derived-table/refresh.ts';

/** Designs and creates a derived table over `tables`, which are paths by name. */
export async function derive(tables, sql, { key = [], partitionBy = [], ...table } = {}) {
  const [kind, path] = [key.length > 0 ? 'pipeline' : 'projection', newPath()];
  const sources = Object.fromEntries(
    Object.entries(tables).map(([name, location]) => [name, { location, timezone: 'UTC' }]),
  );
  const lookUp = async (names) => names.map((name) => sources[name.toLowerCase()] ?? null);
  const design = await designDerived({ kind, name: 'derived', sql, key, partitionBy }, { lookUp });
  const made = {
    name: 'derived',
    type: 'MERGE_ON_READ',
    version: 9,
    index: 'GLOBAL_BLOOM',
    ...design,
    ...table,
  };
  await createTable(openWritableStorage(path), made, NO_LOCK);
  return {
    ...design,
    path,
    refresh: (options = {}) =>
      refreshDerived(path, { ...NO_LOCK, kind, sql, sources: design.sources, ...options }),
    rows: async () =>
      (
        await ask(`SELECT ${design.columns.filter((name) => name !== '_row_key')} FROM t`, {
          t: { location: path },
        })
      ).rows,
    /** With this projection on offer. */
    ask: (question, maxStalenessSeconds = 0) =>
      ask(question, sources, {
        lookUp,
        offers: () => [
          { name: 'derived', location: path, sql, maxStalenessSeconds, sources: design.sources },
        ],
      }),
  };
}
