import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName } from '@laketender/engine/duckdb/sql';
import { decide, Outcome } from '@laketender/engine/merge/merge-rule';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { VERSION_COLUMNS, Versions } from '@laketender/engine/merge/versions';
import { storedColumn } from '@laketender/engine/read/relation';
import { META_FIELDS } from '@laketender/table-format/avro/table-schema';
import { countOf, TASK } from '../../doctor/duplicate-keys/find-duplicates.ts';

const { later, laterFilled, earlierFilled } = Outcome;

/**
 * Reads the table `found`, which has the rows of the duplicate keys with their `scope`, `part` and `grp`, and
 * creates two tables:
 * - `copies`: the same rows, each with its `key` and a `pos` that gives the order in which they are merged
 * - `winners`: a row for each key, as if each copy had been upserted over the one before. Its `pos` is that
 *   of the copy that won, and its `grp` is the file group that it is written to.
 */
export async function pickWinners(db: DuckDbSession, shape: TableShape): Promise<void> {
  const versions = new Versions(shape, { blocks: [], projections: new Map(), rule: shape.ruleFor(false) });
  const rows = versions.mergedRows('SELECT *, 0 AS pos FROM found', ['scope', 'part', 'grp']);
  const time = storedColumn(shape, '_hoodie_commit_time');
  // Within one write, the ordering value decides under every rule. The last part of a sequence number counts
  // rows.
  const sequence = storedColumn(shape, '_hoodie_commit_seqno');
  const leading = recordsItsRule(shape) ? `${time}, ord NULLS FIRST` : `ord NULLS FIRST, ${time}`;
  const order = `${leading}, length(${sequence}), ${sequence}, grp`;
  await db.run(
    TASK,
    `CREATE OR REPLACE TEMP TABLE copies AS SELECT * REPLACE (row_number() OVER (ORDER BY ${order}) AS pos) FROM (${rows});
     CREATE OR REPLACE TEMP TABLE winners AS
       SELECT *, row_number() OVER (PARTITION BY scope, key ORDER BY pos) - 1 AS place FROM copies`,
  );
  while ((await countOf(db, 'FROM winners WHERE place > 0')) > 0)
    await db.run(TASK, `CREATE OR REPLACE TEMP TABLE winners AS ${mergedInPairs(versions)}`);
  // An index that keeps one location for a key, as Flink's does, has the file group that was written last.
  await db.run(
    TASK,
    `UPDATE winners SET grp = home.grp
     FROM (SELECT key, part, arg_max(grp, (${time}, pos)) AS grp FROM copies GROUP BY key, part) home
     WHERE home.key = winners.key AND home.part = winners.part`,
  );
}

/**
 * Whether the table records its merge rule. A copy-on-write table of version 6 does not record its payload
 * class. A key's copies are then merged like the rows of one write, so that a late row never displaces a
 * newer one.
 */
function recordsItsRule({ table: { config } }: TableShape): boolean {
  return config.features.merge.storesMergeMode || config.properties.has('hoodie.compaction.payload.class');
}

/**
 * Returns a query that merges each key's rows in pairs. Each round halves the rows, so a key with thousands
 * of them takes few statements.
 */
function mergedInPairs(versions: Versions): string {
  const { rule, fields, carried } = versions;
  const led = [...VERSION_COLUMNS, 'part', 'grp'];
  const side = (prefix: string, parity: number): string =>
    `(SELECT scope, key, place // 2 AS pair, ${[...led, ...carried].map((name) => `${name} AS ${prefix}${name}`).join(', ')}
      FROM winners WHERE place % 2 = ${parity})`;
  const outcome = decide(
    [['next_pos IS NULL', Outcome.earlier]],
    rule.overBase(versions.version('old_'), versions.version('next_')),
  );
  const ofLeader = (name: string): string =>
    decide([[`outcome IN (${later}, ${laterFilled})`, `next_${name}`]], `old_${name}`);
  const values = fields.map((_, position) => {
    const filled = rule.fill && position >= META_FIELDS.length ? [laterFilled, earlierFilled] : [];
    const cases = filled.map((each): [string, string] => [
      `outcome = ${each}`,
      versions.valueUnder(each, position, 'old_', 'next_'),
    ]);
    return `${decide(cases, ofLeader(columnName(position)))} AS ${columnName(position)}`;
  });
  return `SELECT scope, key, pair AS place, ${led.map((name) => `${ofLeader(name)} AS ${name}`).join(', ')}, ${values.join(', ')}
    FROM (SELECT *, ${outcome} AS outcome FROM ${side('old_', 0)} LEFT JOIN ${side('next_', 1)} USING (scope, key, pair))`;
}
