import { stageLog, type GroupedBlock } from '../decode/stage-log.ts';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { mergeSlice, unchangedRows } from './merge-slice.ts';
import { narrowBase, narrowSlice } from './narrow-slice.ts';
import type { PreparedBase, PreparedLog, PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { Versions } from './versions.ts';

/** The touched keys are held in memory, so their number is limited. */
const MAX_KEYS = 200_000;
/** For a base file with fewer rows, merging only the touched keys costs more than it saves. */
const MIN_BASE_ROWS = 5000;
const TOUCHED = 'touched_keys';

/**
 * Creates the tables `side0` and `side1`, which hold a file group's rows at two points, with the columns by
 * position. If only log blocks were added in between, the tables may hold just those blocks' keys, since
 * every other row is the same in both. Columns that are not `wanted` can be null.
 */
export async function mergeSides(
  db: DuckDbSession,
  shape: TableShape,
  sides: [PreparedSlice | null, PreparedSlice | null],
  task: string,
  wanted?: Set<string>,
): Promise<void> {
  const narrow = await narrowed(db, shape, sides, task, wanted);
  const columns = shape.schema.fields.map(({ name, type }, i) =>
    (wanted?.has(name) ?? true) ? columnName(i) : `CAST(NULL AS ${sqlType(type)}) AS ${columnName(i)}`,
  );
  const uses = shape.schema.fields.flatMap(({ name }, i) => (wanted?.has(name) ? columnName(i) : [])).join();
  for (const [i, side] of (narrow ?? sides).entries()) {
    const needed = side && !narrow && wanted ? narrowSlice(shape, side, { uses }) : side;
    const rows = needed ? (await mergeSlice(db, shape, needed)).rows : await unchangedRows(db, shape, []);
    const only = narrow ? `WHERE ${keyColumnOf(shape)} IN (FROM ${TOUCHED})` : '';
    await db.run(
      task,
      `CREATE OR REPLACE TEMP TABLE side${i} AS SELECT ${columns.join(', ')} FROM (${rows}) ${only}`,
    );
  }
}

async function narrowed(
  db: DuckDbSession,
  shape: TableShape,
  [before, after]: (PreparedSlice | null)[],
  task: string,
  wanted: Set<string> | undefined,
): Promise<PreparedSlice[] | null> {
  if (!before || !after?.base || !after.log || before.base?.path !== after.base.path) return null;
  const placeOf = ({ path, offset }: GroupedBlock): string => `${offset} ${path}`;
  const old = new Set(before.log?.blocks.map(placeOf));
  const added = after.log.blocks.filter((block) => !old.has(placeOf(block)));
  const isAppended = added.length > 0 && after.log.blocks.length === old.size + added.length;
  if (!isAppended || !shape.table.config.hasMetaFields || after.base.rows < MIN_BASE_ROWS) return null;

  const staged = await stageLog(db, shape.table.storage, [added], after.log.rule.ordering.length);
  if (staged.events > Math.min(MAX_KEYS, after.base.rows / 2)) return null;
  const events = new Versions(shape, { ...after.log, blocks: added }).logEvents(staged, []);
  const found = await db.run(
    task,
    `CREATE OR REPLACE TEMP TABLE ${TOUCHED} AS SELECT DISTINCT key FROM (${events}); FROM ${TOUCHED}`,
  );
  const keys = new Set(found.map(([key]) => key as string));
  const base = await baseOfKeys(db, shape, after.base, after.log, task, wanted);
  return [before, after].map(({ slice, log }) => ({
    slice,
    base,
    log: log && { ...log, blocks: log.blocks.map((block) => ({ ...block, keys })) },
  }));
}

/**
 * One scan of the base file serves both sides. It reads only the columns that are wanted, or that decide the
 * merge.
 */
async function baseOfKeys(
  db: DuckDbSession,
  shape: TableShape,
  base: PreparedBase,
  log: PreparedLog,
  task: string,
  wanted: Set<string> | undefined,
): Promise<PreparedBase> {
  const read = new Set([keyColumnOf(shape)]);
  const { rule } = log;
  const version = new Versions(shape, log).version('', (name) => read.add(name));
  rule.overBase(version, version);
  rule.isDelete(version);
  for (const column of rule.ordering) column.of(version);
  const { fields } = shape.schema;
  const columns = fields.map(({ name, type }, i) =>
    !wanted || rule.fill || wanted.has(name) || read.has(columnName(i))
      ? columnName(i)
      : `CAST(NULL AS ${sqlType(type)})`,
  );
  const copy = db.newFile();
  const rows = await unchangedRows(db, shape, [narrowBase(shape, base, { uses: columns.join() })]);
  await db.run(
    task,
    `COPY (SELECT ${columns.map((value, i) => `${value} AS ${columnName(i)}`).join(', ')} FROM (${rows})
       SEMI JOIN ${TOUCHED} ON key = ${keyColumnOf(shape)}) TO ${text(copy)} (FORMAT parquet, COMPRESSION uncompressed)`,
  );
  const projection = {
    width: fields.length,
    columns: fields.map((_, i) => columnName(i)),
    absent: new Set<number>(),
  };
  return { ...base, copy, projection };
}

function keyColumnOf({ schema }: TableShape): string {
  return columnName(schema.fields.findIndex(({ name }) => name === '_hoodie_record_key'));
}
