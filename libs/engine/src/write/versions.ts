import { sqlType } from '../duckdb/sql.ts';
import { storedColumn } from '../read/relation.ts';
import { findKeys } from './find-keys.ts';
import type { KeyFiles } from './key-files.ts';
import { countOf, liveRowsOf, NEW_PLACES, ROUTING_TASK, type Routing } from './routing.ts';

/** Returns SQL for the text of one of a record's `count` ordering values. */
export function orderingTextOf(position: number, count: number): string {
  return count > 1 ? `(nullif(ord, '')::JSON ->> ${position})` : 'ord';
}

/**
 * Creates the table `versions` for the keys that have an event meeting `condition`, and returns whether there
 * are any such keys. The table has their events, and their stored rows with a `pos` of -1. Each row has its
 * ordering values in `value0`, `value1` and so on.
 */
export async function loadVersions(
  routing: Routing,
  keyFiles: KeyFiles,
  condition: string,
): Promise<boolean> {
  const { db, shape } = routing;
  const { ordering } = shape.ruleFor(false);
  const run = (sql: string): Promise<unknown> => db.run(ROUTING_TASK, sql);
  await run(
    `CREATE OR REPLACE TEMP TABLE contested AS SELECT DISTINCT scope, key FROM events WHERE ${condition}`,
  );
  if ((await countOf(routing, 'FROM contested')) === 0) return false;

  const given = ordering.map(({ type }, i) => {
    const value = `CAST(${orderingTextOf(i, ordering.length)} AS ${sqlType(type)})`;
    return `if(is_delete AND ord = '', NULL, ${value}) AS value${i}`;
  });
  await run(`CREATE OR REPLACE TEMP TABLE versions AS
    SELECT scope, key, pos, is_delete, is_late, ${given.join()} FROM events SEMI JOIN contested USING (scope, key)`);
  await addStoredVersions(routing, keyFiles);
  return true;
}

/**
 * Adds the keys' stored rows to `versions`. The lookup leaves `places` empty, and adds no group to the write.
 */
async function addStoredVersions(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { db, shape } = routing;
  const lookup = { ...routing, targets: [...routing.targets] };
  await findKeys(lookup, keyFiles);
  const row = { column: (name: string) => storedColumn(shape, name), has: () => undefined };
  const values = shape.ruleFor(false).ordering.map((column) => column.of(row));
  for await (const { grp, rows } of liveRowsOf(lookup, 'contested'))
    await db.run(
      ROUTING_TASK,
      `INSERT INTO versions SELECT scope, key, -1, false, false, ${values.join()}
       FROM (${rows}) JOIN (SELECT scope, key FROM places WHERE grp = ${grp}) USING (key)`,
    );
  await db.run(ROUTING_TASK, NEW_PLACES);
}
