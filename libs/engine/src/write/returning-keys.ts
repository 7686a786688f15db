import { parquetScan } from '../duckdb/sql.ts';
import { storedColumn } from '../read/relation.ts';
import type { Change, WritePlan } from './plan-write.ts';
import { countOf, ROUTING_TASK } from './routing.ts';

/** Returns a query for a file group's rows, which is valid until the next call. */
export type Merge = (parts: { base: boolean; added: boolean }) => Promise<string>;

/**
 * Handles keys that are written again after a delete. Hudi merges a key's last log record with its base row,
 * even if a delete lies between them. So the deleted row would come back if its ordering value is greater, or
 * would fill the new row's nulls. If that would happen in this file group, returns a query for the correct
 * rows, which only a new base file can hold. Otherwise returns null.
 */
export async function rowsWithReturningKeys(
  plan: WritePlan,
  { grp, stored }: Change,
  merge: Merge,
): Promise<string | null> {
  const { db, shape, keyFiles } = plan;
  const { ordering, fill } = shape.ruleFor(false);
  const isAlwaysWrong = shape.table.config.features.merge.failsOnKeyAfterDelete && ordering.length > 0;
  if (!stored || !(isAlwaysWrong || (stored.slice.baseFile && (ordering.length > 0 || fill)))) return null;
  const keep = async (name: string, query: string): Promise<boolean> => {
    await db.run(ROUTING_TASK, `CREATE OR REPLACE TEMP TABLE ${name} AS ${query}`);
    return (await countOf(plan, `FROM ${name}`)) > 0;
  };
  const keyed = (rows: string, join: 'SEMI' | 'ANTI'): string =>
    `FROM (${rows}) ${join} JOIN returning_keys ON ${storedColumn(shape, '_hoodie_record_key')} = key`;

  const logs = await keyFiles.ofLogs(shape, stored.slice, 'deletes');
  const deletedNow = `SELECT key FROM deletes WHERE grp = ${grp}`;
  const deleted =
    logs.length > 0 ? `${deletedNow} UNION ALL SELECT c0 FROM ${parquetScan(logs, 1)}` : deletedNow;
  const given = `SELECT key FROM places SEMI JOIN (FROM events WHERE NOT is_delete) USING (key, part) WHERE grp = ${grp}`;
  if (
    (await countOf(plan, deleted)) === 0 ||
    !(await keep('returning_keys', `FROM (${given}) SEMI JOIN (${deleted}) USING (key)`))
  )
    return null;
  const live = `SELECT ${storedColumn(shape, '_hoodie_record_key')} ${keyed(await merge({ base: true, added: false }), 'SEMI')}`;
  if (!(await keep('returning_keys', `FROM returning_keys EXCEPT (${live} EXCEPT ${deletedNow})`)))
    return null;

  await keep('returned', keyed(await merge({ base: false, added: true }), 'SEMI'));
  const merged = await merge({ base: true, added: true });
  const wrong = `SELECT * EXCLUDE (change) ${keyed(merged, 'SEMI')} EXCEPT SELECT * EXCLUDE (change) FROM returned`;
  return isAlwaysWrong || (await countOf(plan, wrong)) > 0
    ? `${keyed(merged, 'ANTI')} UNION ALL FROM returned`
    : null;
}
