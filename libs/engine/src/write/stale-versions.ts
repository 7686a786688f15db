import type { KeyFiles } from './key-files.ts';
import { ROUTING_TASK, type Routing } from './routing.ts';
import { ScratchRows } from './scratch-rows.ts';
import { loadVersions } from './versions.ts';

/** A version of a key. The stored row has a negative `pos`. A delete that wins over any row has no `rank`. */
type Version = [key: number, pos: number, isDelete: boolean, isLate: boolean, rank: number | null];

/**
 * Removes from `events` each delete whose ordering value is below its row's, and each late upsert that only
 * ties with its row. This is decided here and not in the merge, because Hudi's releases differ in how they
 * order a delete.
 */
export async function dropStaleVersions(routing: Routing, keyFiles: KeyFiles): Promise<void> {
  const { db, shape } = routing;
  const { ordering } = shape.ruleFor(false);
  if (ordering.length === 0) return;
  if (!(await loadVersions(routing, keyFiles, "is_late OR (is_delete AND ord <> '')"))) return;

  const values = ordering.map((_, i) => `value${i} NULLS FIRST`).join();
  const losers = new ScratchRows(db.newFile(), ['int']);
  try {
    const beats = versionFilter();
    for await (const versions of db.stream(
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
  await db.run(ROUTING_TASK, `DELETE FROM events WHERE pos IN (SELECT c0 FROM ${losers.scan})`);
}

/**
 * Returns a function that takes each key's versions in order, and says whether a version is to be written.
 */
function versionFilter(): (version: Version) => boolean {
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
