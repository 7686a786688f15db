import { RefusedError } from '@laketender/common/errors';
import { quoted } from '@laketender/table-format/record/change';
import { sqlType } from '../duckdb/sql.ts';
import type { Row } from '../merge/merge-rule.ts';
import { storedColumn } from '../read/relation.ts';
import { countOf, liveRowsOf, ROUTING_TASK, type Routing } from './routing.ts';

/**
 * Finds out in which file groups the keys are still live. A file can list a key that a log has deleted since.
 * That matters only for a key that is found in several groups, or that changes its partition, so slices are
 * merged only for those keys. Fills `deletes`, and leaves in `places` the groups that get rows.
 */
export async function resolveKeyLocations(routing: Routing, mustBeNew: boolean): Promise<void> {
  const run = (sql: string): Promise<unknown[][]> => routing.db.run(ROUTING_TASK, sql);
  const { isGlobal } = routing.destination.index;
  const moving = `SELECT '', key FROM (SELECT key, part FROM events WHERE NOT is_delete UNION ALL SELECT key, part FROM places)
    GROUP BY key HAVING min(part) <> max(part)`;
  await run(`CREATE OR REPLACE TEMP TABLE ambiguous AS
    SELECT scope, key FROM places GROUP BY ALL HAVING count(*) > ${mustBeNew ? 0 : 1} ${isGlobal ? `UNION ${moving}` : ''}`);
  await run(`CREATE OR REPLACE TEMP TABLE deletes AS
    SELECT grp, key FROM places SEMI JOIN (FROM events WHERE is_delete) USING (scope, key)`);
  if ((await countOf(routing, 'FROM ambiguous')) === 0) return;

  await findLiveRows(routing);
  if (mustBeNew) {
    const [found] = await run('SELECT key FROM live LIMIT 1');
    if (found)
      throw new RefusedError(
        `${routing.shape.table.storage.location} already has the key ${quoted(found[0] as string)}. Upsert it instead.`,
      );
  }
  await run(
    `UPDATE places SET is_live = false WHERE (scope, key) IN (SELECT (scope, key) FROM ambiguous) AND (grp, key) NOT IN (SELECT (grp, key) FROM live)`,
  );
  await run(
    'DELETE FROM deletes USING places WHERE NOT is_live AND deletes.grp = places.grp AND deletes.key = places.key',
  );
  if (isGlobal) await moveKeys(routing);
  // A deleted key returns to a group that held it, where Hudi's indexes will look for it.
  await run(`DELETE FROM places dead USING places other WHERE NOT dead.is_live AND dead.key = other.key
    AND dead.part = other.part AND (other.is_live OR other.grp < dead.grp)`);
}

/** Creates the table `live`: the stored rows of the keys in `ambiguous`, with their ordering values. */
async function findLiveRows(routing: Routing): Promise<void> {
  const { db, shape } = routing;
  const [ordering] = shape.ruleFor(false).ordering;
  const row: Row = { column: (name) => storedColumn(shape, name), has: () => undefined };
  await db.run(
    ROUTING_TASK,
    `CREATE OR REPLACE TEMP TABLE live (grp INTEGER, key VARCHAR, ord ${ordering ? sqlType(ordering.type) : 'INTEGER'})`,
  );
  for await (const { grp, rows } of liveRowsOf(routing, 'ambiguous'))
    await db.run(
      ROUTING_TASK,
      `INSERT INTO live SELECT ${grp}, key, ${ordering?.of(row) ?? 0} FROM (${rows})`,
    );
}

/** Keeps each key in the partition of its winning version, stored or new, and deletes it from all others. */
async function moveKeys({ db, shape }: Routing): Promise<void> {
  const run = (sql: string): Promise<unknown> => db.run(ROUTING_TASK, sql);
  const [ordering] = shape.ruleFor(false).ordering;
  const given = ordering ? `CAST(ord AS ${sqlType(ordering.type)})` : '0';
  await run(`CREATE OR REPLACE TEMP TABLE homes AS SELECT key, arg_max(part, (ord IS NOT NULL, ord, pos)) AS part FROM (
      SELECT key, part, ${given} AS ord, pos FROM events SEMI JOIN ambiguous USING (key) WHERE NOT is_delete
      UNION ALL SELECT key, part, ord, -1 FROM live JOIN places USING (grp, key) ANTI JOIN deletes USING (grp, key)
    ) GROUP BY key`);
  await run(`INSERT INTO deletes SELECT grp, key FROM places JOIN homes USING (key) ANTI JOIN deletes USING (grp, key)
    WHERE is_live AND places.part <> homes.part`);
  await run(
    'DELETE FROM events USING homes WHERE NOT is_delete AND events.key = homes.key AND events.part <> homes.part',
  );
}
