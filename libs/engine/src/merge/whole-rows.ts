import type { StagedLog } from '../decode/stage-log.ts';
import { columnName } from '../duckdb/sql.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { Change } from './change.ts';
import { FOLDED } from './fold-log.ts';
import { decide, leavesNoRow, Outcome } from './merge-rule.ts';
import type { Projection } from './prepare-slice.ts';
import { sliceAt, type Versions } from './versions.ts';

/**
 * The table of the winning events: each one's `pos`, the position of the base row that it has `replaced` or
 * null, and whether it `has_row` to put in its place.
 */
export const TAKEN = 'taken';

interface Inputs {
  baseFiles: string[];
  projection: Projection;
  staged: StagedLog;
}

/**
 * Returns a query for the base rows that stay, in their order, and then the log's rows. It is for a rule that
 * fills no gaps, and needs the log to be folded first. No whole row is held in memory. In a batch, a last
 * column, `slice`, has the number of each row's slice.
 */
export async function wholeRows(
  db: DuckDbSession,
  task: string,
  versions: Versions,
  inputs: Inputs,
): Promise<string> {
  await db.run(task, `CREATE OR REPLACE TEMP TABLE ${TAKEN} AS ${takenEvents(versions, inputs)}`);
  const columns = versions.fields.map((_, position) => columnName(position)).join(', ');
  const selected = (change: string, position: string): string =>
    `SELECT ${columns}, ${change} AS change${versions.isBatch ? `, ${sliceAt(position)} AS slice` : ''}`;
  const staying = `${selected(String(Change.none), 'base.pos')}
    FROM (${versions.baseColumns(inputs.baseFiles, inputs.projection)}) base ANTI JOIN ${TAKEN} ON base.pos = replaced`;
  const logRows = versions.logColumns(inputs.staged);
  if (logRows === null) return staying;
  return `${staying} UNION ALL ${selected(decide([['replaced IS NULL', Change.inserted]], Change.updated), 'pos')}
    FROM (${logRows}) JOIN (SELECT pos, replaced FROM ${TAKEN} WHERE has_row) USING (pos)`;
}

/**
 * A query for each winning event, once for every base row that it replaces. It reads only the few columns
 * that decide the merge.
 */
function takenEvents(versions: Versions, { baseFiles, projection }: Inputs): string {
  const { rule, carried } = versions;
  const read = new Set<string>();
  const base = versions.version('base.', (name) => read.add(name));
  const event = versions.version('event.');
  const outcome = decide([['base.pos IS NULL', Outcome.later]], rule.overBase(base, event));
  const kept = carried.filter((name) => read.has(name));
  return `SELECT event.pos, base.pos AS replaced, NOT ${leavesNoRow(event)} AS has_row
    FROM (${versions.baseRows(baseFiles, projection, kept)}) base RIGHT JOIN ${FOLDED} event ON base.key = event.key
    WHERE ${outcome} = ${Outcome.later}`;
}
