import type { StagedLog } from '../decode/stage-log.ts';
import { columnName, structOf } from '../duckdb/sql.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { decide, Outcome } from './merge-rule.ts';
import { isWorthSplitting, splitByRepeats } from './repeated-keys.ts';
import { VERSION_COLUMNS, presenceName, type Versions } from './versions.ts';

const { later, laterFilled, earlierFilled } = Outcome;
/** Generous estimates of the memory that an event, and each of its columns, takes during the fold. */
const BYTES_PER_EVENT = 600;
const BYTES_PER_SOURCE = 50;

/** The table of each key's folded event: `key`, the `VERSION_COLUMNS`, and the columns that the rule reads. */
export const FOLDED = 'folded';

/**
 * Folds each key's events into one, and returns a query for the results.
 *
 * The fold carries no rows, since DuckDB takes quadratic time over a wide struct. It carries the `VERSION_COLUMNS`, the
 * few columns that the rule reads and, if the rule fills gaps, `sources`: for each column, twice the position
 * of the event that supplies its value, plus one if that value is a gap. The rows are fetched afterwards.
 */
export async function foldLog(
  db: DuckDbSession,
  versions: Versions,
  staged: StagedLog,
  task: string,
): Promise<string> {
  const { rule, fields } = versions;
  const events = versions.logEvents(staged);
  const { state, step, columns } = foldOf(versions);
  const narrow = versions.logEvents(staged, columns);
  const perEvent = BYTES_PER_EVENT + (rule.fill ? fields.length * BYTES_PER_SOURCE : 0);
  const { alone, repeated, count } = isWorthSplitting(staged.events)
    ? await splitByRepeats(db, task, narrow)
    : { alone: null, repeated: narrow, count: staged.events };
  await fillInPasses(
    db,
    task,
    FOLDED,
    count * perEvent,
    (isInShare) =>
      `SELECT key, unnest(result) FROM (
       SELECT key, list_reduce(list_sort(list(${state})), lambda old, next: ${step}) AS result
       FROM (${repeated}) WHERE ${isInShare} GROUP BY key)`,
  );
  if (alone) await db.run(task, `INSERT INTO ${FOLDED} SELECT key, unnest(${state}) FROM (${alone})`);
  if (!rule.fill) return `FROM (${events}) SEMI JOIN ${FOLDED} USING (pos)`;

  const isMixed = 'list_min(sources) // 2 <> pos OR list_max(sources) // 2 <> pos';
  await fillInPasses(db, task, 'mixed', staged.bytes * 2 + staged.events * perEvent, (isInShare) =>
    gathered(
      versions,
      `FROM (${events}) WHERE ${isInShare}`,
      `FROM ${FOLDED} WHERE (${isMixed}) AND ${isInShare}`,
    ),
  );
  return `FROM (${events}) SEMI JOIN (SELECT pos FROM ${FOLDED} WHERE NOT (${isMixed})) USING (pos) UNION ALL FROM mixed`;
}

/**
 * Returns SQL for an event's `state`, and for the `step` that merges the states `old` and `next`. That SQL
 * reads only `columns`.
 */
function foldOf(versions: Versions): { state: string; step: string; columns: string[] } {
  const { rule, fields } = versions;
  const read = new Set<string>();
  const old = versions.version('old.', (name) => read.add(name));
  const next = versions.version('next.', (name) => read.add(name));
  const outcome = rule.betweenEvents(old, next);
  if (rule.fill) rule.isDelete(old);
  else rule.overBase(versions.version(''), next);
  const positions = fields.flatMap((_, position) => (read.has(columnName(position)) ? [position] : []));
  const flags = positions.filter((position) => versions.optional.has(position)).map(presenceName);
  const held = [...positions.map(columnName), ...flags];
  const members = [...VERSION_COLUMNS, ...held].map((name): [string, string] => [name, name]);

  function filled(each: number): string {
    const [winner, loser] = each === laterFilled ? ['next', 'old'] : ['old', 'next'];
    const values = new Map(
      positions.map((at) => [columnName(at), versions.valueUnder(each, at, 'old.', 'next.')]),
    );
    const isDelete = rule.isDelete(versions.row((name) => values.get(name) ?? 'NULL'));
    const pick = (leader: string, other: string, range: string): string =>
      `list_transform(list_zip(${leader}.sources${range}, ${other}.sources${range}), lambda pair: pair[1] + (pair[1] % 2) * (pair[2] - pair[1]))`;
    const meta = versions.laterMetaFields;
    return structOf([
      ...VERSION_COLUMNS.map((name): [string, string] => [
        name,
        name === 'is_delete' ? isDelete : `${winner}.${name}`,
      ]),
      ...values,
      ...flags.map((name): [string, string] => [name, `old.${name} OR next.${name}`]),
      ['sources', `${pick('next', 'old', `[1:${meta}]`)} || ${pick(winner, loser, `[${meta + 1}:]`)}`],
    ]);
  }

  const cases: [string, string][] = [[`(${outcome}) = ${later}`, 'next']];
  if (rule.fill) {
    const sources = fields.map(
      (field) =>
        `pos * 2 + CAST(coalesce(${rule.fill?.isGap(field, versions.version('')) ?? 'false'}, false) AS BIGINT)`,
    );
    members.push(['sources', `[${sources.join(', ')}]`]);
    for (const each of [laterFilled, earlierFilled]) cases.push([`(${outcome}) = ${each}`, filled(each)]);
  }
  return {
    state: structOf(members),
    step: decide(cases, 'old'),
    columns: rule.fill ? versions.carried : held,
  };
}

/** The folded rows whose columns come from several events. */
function gathered({ carried, fields, optional }: Versions, events: string, folded: string): string {
  const positions = [...fields.keys(), ...optional];
  const columns = carried.map(
    (name, i) =>
      `any_value(CASE WHEN result.sources[${positions[i]! + 1}] // 2 = event.pos THEN event.${name} END) AS ${name}`,
  );
  return `SELECT key, ${VERSION_COLUMNS.map((name) => `any_value(result.${name}) AS ${name}`).join(', ')}, ${columns.join(', ')}
    FROM (${events}) event JOIN (${folded}) result USING (key) GROUP BY key`;
}

/**
 * DuckDB cannot spill what an aggregate collects, so a large table is filled with a share of its keys at a
 * time.
 */
async function fillInPasses(
  db: DuckDbSession,
  task: string,
  table: string,
  bytes: number,
  query: (isInShare: string) => string,
): Promise<void> {
  const shares = Math.max(1, Math.ceil(bytes / (db.memoryBytes / 2)));
  for (let share = 0; share < shares; share++) {
    const into = share === 0 ? `CREATE OR REPLACE TEMP TABLE ${table} AS` : `INSERT INTO ${table}`;
    await db.run(task, `${into} ${query(shares > 1 ? `hash(key) % ${shares} = ${share}` : 'true')}`);
  }
}
