import { expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { ask } from '../../../testing/queries.ts';
import { newPath, write } from '../../../testing/writing.ts';
import { derive } from './deriving.ts';

const ROWS = Array.from({ length: 30 }, (_, id) => ({
  id,
  part: `p${id % 3}`,
  kind: id % 2,
  n: id,
  x: id / 2 + 0.25,
}));
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

async function built(sql, options, design = {}) {
  const t = newPath();
  await write(t, ROWS, { partitionBy: ['part'], ...design });
  const derived = await derive({ t }, sql, options);
  await derived.refresh();
  /** Refreshes it, and holds it to its SQL. */
  const follows = async (expected, more) => {
    const receipt = await derived.refresh(more);
    expect(receipt).toMatchObject(expected);
    expect(sorted(await derived.rows())).toEqual(sorted((await ask(sql, { t: { location: t } })).rows));
    return receipt;
  };
  return { ...derived, t, follows };
}

it('rewrites only what gives the same answer', async () => {
  const grouped = await built(
    "SELECT part, kind, sum(n) AS n, count(DISTINCT x) AS xs FROM t WHERE part IN ('p0', 'p1') GROUP BY ALL",
    {},
  );
  const ungrouped = await built('SELECT kind, n // 10 AS tens, [n] + [id] AS pair FROM t WHERE n > 3', {});
  const within = "FROM t WHERE part IN ('p1', 'p0')";
  const questions = [
    [grouped, "SELECT avg(n), count(*) FROM t WHERE part = 'p1'", 'used'],
    [grouped, `SELECT count(*), sum(n) ${within} AND kind = 9`, 'used'],
    [grouped, `SELECT kind, part, count(DISTINCT x) ${within} GROUP BY 1, 2`, 'used'],
    [grouped, `SELECT DISTINCT kind ${within}`, 'used'],
    [grouped, `SELECT count(DISTINCT kind), max(part), sum(n) ${within}`, 'used'],
    [grouped, `SELECT sum(kind), geomean(kind + 1) > 1.4 ${within}`, 'used'],
    [grouped, `SELECT kind, sum(n) / sum(sum(n)) OVER () ${within} GROUP BY kind`, 'used'],
    [grouped, `SELECT kind, count(DISTINCT x) ${within} GROUP BY 1`, 'mismatch'],
    [grouped, `SELECT kind, sum(n) ${within} GROUP BY ROLLUP (kind)`, 'mismatch'],
    [grouped, `SELECT sum(DISTINCT n) ${within}`, 'mismatch'],
    [grouped, `SELECT sum(n) ${within} AND random() < 2`, 'mismatch'],
    [grouped, `SELECT sum(n) ${within} AND kind IN (SELECT min(kind) FROM t)`, 'mismatch'],
    [grouped, `SELECT kind % 1 AS kind, sum(n) ${within} GROUP BY t.kind HAVING kind = 1`, 'mismatch'],
    [grouped, "SELECT sum(n) FROM t WHERE part IN ('p1', 'p2')", 'mismatch'],
    [grouped, "SELECT sum(a.n) FROM t a, t b WHERE a.part IN ('p1', 'p0')", 'mismatch'],
    [grouped, "WITH t AS (SELECT 'p0' AS part, 1 AS n) SELECT sum(n) FROM t WHERE part = 'p0'", 'mismatch'],
    [ungrouped, 'SELECT n // 10 FROM t WHERE kind = 1 AND 3 < n', 'used'],
    [ungrouped, 'SELECT kind, median(n // 10) FROM t WHERE n > 3 GROUP BY 1', 'used'],
    [
      ungrouped,
      'SELECT 2 AS two, kind FROM t WHERE n > 3 GROUP BY two, kind ORDER BY 2 DESC LIMIT 1',
      'used',
    ],
    [ungrouped, 'SELECT [n] + [id] FROM t WHERE n > 3', 'used'],
    [ungrouped, 'SELECT [id] + [n] FROM t WHERE n > 3', 'mismatch'],
    [ungrouped, 'SELECT n FROM t WHERE n > 3', 'mismatch'],
  ];
  for (const [{ ask: askOf, t }, sql, outcome] of sampleOf(questions, 6, 'questions')) {
    const [found, wanted] = [await askOf(sql), await ask(sql, { t: { location: t } })];
    expect(
      [found.verdicts[0].outcome, found.columns, sorted(found.rows)],
      `${sql} ${found.verdicts[0].reason}`,
    ).toEqual([outcome, wanted.columns, sorted(wanted.rows)]);
  }
  expect(await ungrouped.rows()).toHaveLength(26);

  const starred = await derive({ t: grouped.t }, 'FROM t WHERE n > 27');
  await starred.refresh();
  expect(starred.columns).toEqual(['id', 'part', 'kind', 'n', 'x', '_row_key']);
  expect(await starred.ask('SELECT sum(id) FROM t WHERE n > 27')).toMatchObject({
    rows: [[57]],
    verdicts: [{ outcome: 'used' }],
  });
  expect((await starred.ask('FROM t WHERE n > 27')).verdicts).toMatchObject([{ outcome: 'mismatch' }]);
});
