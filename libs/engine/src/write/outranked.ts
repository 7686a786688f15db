import { sqlType } from '../duckdb/sql.ts';
import { storedColumn } from '../read/relation.ts';
import { findKeys } from './find-keys.ts';
import type { KeyFiles } from './key-files.ts';
import { countOf, liveRowsOf, NEW_PLACES, ROUTING_TASK, type Routing } from './routing.ts';
import { ScratchRows } from './scratch-rows.ts';

/** A version of a key. The stored row has a negative `pos`. A delete that wins over any row has no `rank`. */
type Version = [key: number, pos: number, isDelete: boolean, isLate: boolean, rank: number | null];

/**
 * Removes from `events` each delete whose ordering value is below its row's, and each late upsert that only ties with
 * its row. That is settled here and not by the merge, since Hudi's releases each order a delete in their own way.
 */
export async function dropOutranked(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { bench, shape } = routing;
  const { ordering } = shape.ruleFor(false);
  if (ordering.length === 0) return;
  const run = (sql: string): Promise<unknown> => bench.run(ROUTING_TASK, sql);
  await run(`CREATE OR REPLACE TEMP TABLE contested AS
    SELECT DISTINCT scope, key FROM events WHERE is_late OR (is_delete AND ord <> '')`);
  if ((await countOf(routing, 'FROM contested')) === 0) return;

  const given = ordering.map(
    ({ type }, i) => `CAST(${ordering.length > 1 ? `ord::JSON ->> ${i}` : 'ord'} AS ${sqlType(type)})`,
  );
  await run(`CREATE OR REPLACE TEMP TABLE versions AS
    SELECT scope, key, pos, is_delete, is_late, ${ordering.map((_, i) => `if(is_delete AND ord = '', NULL, ${given[i]}) AS value${i}`).join()}
    FROM events SEMI JOIN contested USING (scope, key)`);
  await addStoredVersions(routing, keyFiles);

  const values = ordering.map((_, i) => `value${i} NULLS FIRST`).join();
  const losers = new ScratchRows(bench.newFile(), ['int']);
  try {
    const beats = judge();
    for await (const versions of bench.stream(
      ROUTING_TASK,
      `SELECT dense_rank() OVER (ORDER BY scope, key)::INTEGER, pos, is_delete, is_late,
         if(is_delete AND value0 IS NULL, NULL, dense_rank() OVER (PARTITION BY scope, key ORDER BY ${values})::INTEGER)
       FROM versions ORDER BY 1, 2`,
    ))
      for (const version of versions as Version[]) if (!beats(version)) losers.add([version[1]]);
    await losers.finish();
  } finally {
    await losers.close();
  }
  await run(`DELETE FROM events WHERE pos IN (SELECT c0 FROM ${losers.scan})`);
}

/** The lookup leaves `places` empty, and opens no file group for the write. */
async function addStoredVersions(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { bench, shape } = routing;
  const lookup = { ...routing, targets: [...routing.targets] };
  await findKeys(lookup, keyFiles);
  const row = { column: (name: string) => storedColumn(shape, name), has: () => undefined };
  const values = shape.ruleFor(false).ordering.map((column) => column.of(row));
  for await (const { grp, rows } of liveRowsOf(lookup, 'contested'))
    await bench.run(
      ROUTING_TASK,
      `INSERT INTO versions SELECT scope, key, -1, false, false, ${values.join()}
       FROM (${rows}) JOIN (SELECT scope, key FROM places WHERE grp = ${grp}) USING (key)`,
    );
  await bench.run(ROUTING_TASK, NEW_PLACES);
}

/** Gives a function that takes each key's versions in their order, and says whether one is to be written. */
function judge(): (version: Version) => boolean {
  let currentKey = 0;
  let rowRank = 0;
  return ([key, , isDelete, isLate, rank]) => {
    if (key !== currentKey) rowRank = 0;
    currentKey = key;
    if (rank !== null && (isDelete ? rank < rowRank : isLate && rank === rowRank)) return false;
    rowRank = isDelete ? 0 : Math.max(rowRank, rank!);
    return true;
  };
}
