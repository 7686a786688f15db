import { isMetaField, type Field, type LaterWrite } from '@laketender/table-format';
import { scratchScan } from '../clustering/gather-rows.ts';
import { columnName, identifier, sqlType, text } from '../duckdb/sql.ts';
import type { WorkshopOptions } from '../duckdb/workshop.ts';
import { conditionsIn, sqlOfWanted, type Condition, type Wanted } from '../query/conditions.ts';
import { KeyLookup } from '../query/key-lookup.ts';
import type { Needs, Reference } from '../query/references.ts';
import type { Sandbox } from '../query/sandbox.ts';
import { stageParts } from '../query/stage-parts.ts';
import { nodesIn, type Node } from '../query/syntax.ts';
import type { Relation } from '../read/relation.ts';
import { totalOf, type Footprint } from '../service/outcome.ts';
import type { Feed } from './feed.ts';
import { SIGN } from './signed-sides.ts';
import type { Columns } from './sql/binder.ts';
import { FLEETING_COLUMNS } from './sql/functions.ts';

/** The names of two tables: the rows that came, and those that went. No row is in both. */
export interface Delta {
  plus: string;
  minus: string;
}

/** The rows of a query's sources, which are copied into the sandbox only when they are asked for. */
export interface Stock {
  /** Null if the source's rows are as they were. */
  deltaOf(source: number): Promise<Delta | null>;
  /** The name of a view. It may lack the rows that fail `only`. */
  rowsOf(source: number, when: 'now' | 'before', only?: Condition[]): Promise<string>;
}

/** Copies the rows of a table into a sandbox, and counts what it reads. */
export class Loader {
  read: Footprint = { files: 0, bytes: 0 };

  constructor(
    private readonly sandbox: Sandbox,
    private readonly options: WorkshopOptions,
  ) {}

  /** SQL for these of its columns. Those in `blank` are null. */
  async load(
    relation: Relation,
    names: string[],
    wanted: Wanted = [[]],
    blank: string[] = [],
  ): Promise<string> {
    const named = relation.fields.map(({ name }, i) => `${columnName(i)} AS ${identifier(name)}`).join(', ');
    const values = names.map(
      (name) => `${blank.includes(name) ? 'NULL::VARCHAR AS ' : ''}${identifier(name)}`,
    );
    const select = (rows: string): string =>
      `SELECT ${values.join(', ') || 'true AS "no columns"'} FROM (SELECT ${named} FROM (${rows})) WHERE ${sqlOfWanted(wanted)}`;
    const keys = await KeyLookup.of(relation.shape!, wanted, null);
    const staging = { relation, wanted, keys, select, inbox: this.sandbox.inbox };
    const { files, read } = await stageParts(staging, undefined, this.options);
    this.read = totalOf([this.read, read]);
    return `FROM ${scratchScan(files)}`;
  }
}

/** What a query takes of one of its sources. */
export interface Intake {
  feed: Feed;
  columns: Columns;
  blank: string[];
  wanted: Wanted;
}

/** A star leaves out Hudi's meta columns, unless the SQL names one. */
export async function intakeOf(
  feed: Feed,
  reference: Reference,
  { names }: Needs,
  tree: Node,
): Promise<Intake> {
  const { fields } = await feed.now();
  const mentions = [...nodesIn(tree)]
    .flatMap((node) => node.column_names ?? [])
    .map((name) => name.toLowerCase());
  const hasMeta = /"_hoodie_/i.test(JSON.stringify(tree));
  const isTaken = ({ name }: Field): boolean =>
    names?.has(name.toLowerCase()) ?? (hasMeta || !isMetaField(name));
  return {
    feed,
    columns: fields.filter(isTaken).map(({ name, type }) => [name, sqlType(type)]),
    blank: FLEETING_COLUMNS.filter((name) => !mentions.includes(name)),
    wanted: reference.uses.map(({ filter, qualifier }) => conditionsIn(filter, fields, qualifier)),
  };
}

export class SourceStock implements Stock {
  /** Rows that came or went, as far as the query can tell them apart. */
  changedRows = 0;
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly loader: Loader,
    private readonly intakes: Intake[],
    /** Of each source, since the last refresh. */
    private readonly writes: LaterWrite[][],
  ) {}

  deltaOf(source: number): Promise<Delta | null> {
    return this.once([source], async () => {
      const [intake, writes] = [this.intakes[source]!, this.writes[source]!];
      if (writes.length === 0) return null;
      const { feed, wanted, blank } = intake;
      const names = intake.columns.map(([name]) => name);
      const tested = wanted.flat().map(({ column }) => column);
      const both = await this.loader.load(
        await feed.sidesOf(writes, [...names, ...tested]),
        [...names, SIGN],
        wanted,
        blank,
      );
      const side = (sign: 1 | -1) => ({
        sign,
        rows: `SELECT ${names.map(identifier).join(', ') || 'true AS "no columns"'} FROM (${both}) WHERE ${identifier(SIGN)} = ${sign}`,
      });
      const net = await netOf(this.sandbox, side(1).rows, [side(1), side(-1)]);
      this.changedRows += net.rows;
      return net.rows > 0 ? net : null;
    });
  }

  async rowsOf(source: number, when: 'now' | 'before', only: Condition[] = []): Promise<string> {
    const delta = when === 'before' ? await this.deltaOf(source) : null;
    return this.once([source, delta, only], async () => {
      const [intake, name] = [this.intakes[source]!, this.sandbox.newName('rows')];
      const rows = delta
        ? `(FROM ${identifier(await this.rowsOf(source, 'now', only))} EXCEPT ALL FROM ${identifier(delta.plus)})
           UNION ALL FROM ${identifier(delta.minus)}`
        : await this.load(intake, only);
      await this.sandbox.run(`CREATE VIEW ${identifier(name)} AS ${rows}`);
      return name;
    });
  }

  private async load({ feed, columns, wanted, blank }: Intake, only: Condition[]): Promise<string> {
    const narrowed = wanted.map((conditions) => [...conditions, ...only]);
    return this.loader.load(
      await feed.now(),
      columns.map(([name]) => name),
      narrowed,
      blank,
    );
  }

  private once<T>(key: unknown[], make: () => Promise<T>): Promise<T> {
    const name = JSON.stringify(key);
    if (!this.made.has(name)) this.made.set(name, make());
    return this.made.get(name) as Promise<T>;
  }
}

/** Adds up queries whose rows count as come or gone. `model` has their names and types. */
export async function netOf(
  sandbox: Sandbox,
  model: string,
  terms: { sign: 1 | -1; rows: string }[],
): Promise<Delta & { rows: number }> {
  const [net, plus, minus] = [sandbox.newName('net'), sandbox.newName('plus'), sandbox.newName('minus')];
  const columns = await sandbox.describe(`FROM (${model})`);
  const names = columns.map((_, i) => columnName(i)).join(', ');
  const typed = columns
    .map(({ type }, i) => `CAST(${columnName(i)} AS ${String(type)}) AS ${columnName(i)}`)
    .join(', ');
  const all = terms.map(({ sign, rows }) => `SELECT ${typed}, ${sign} AS sign FROM (${rows}) term(${names})`);
  const shown = columns.map(({ name }, i) => `${columnName(i)} AS ${identifier(name)}`).join(', ');
  const view = (name: string, sign: number): string =>
    `CREATE VIEW ${identifier(name)} AS SELECT ${shown} FROM (SELECT *, unnest(range(${sign} * weight)) FROM ${identifier(net)})`;
  const [[rows] = []] = await sandbox.run(`
    CREATE TABLE ${identifier(net)} AS SELECT ${names}, CAST(sum(sign) AS BIGINT) AS weight
      FROM (${all.join(' UNION ALL ')}) GROUP BY ${names} HAVING sum(sign) <> 0;
    ${view(plus, 1)}; ${view(minus, -1)}; SELECT sum(abs(weight)) FROM ${identifier(net)}`);
  return { plus, minus, rows: Number(rows) };
}

const MOST_SOUGHT = 1000;

/** A condition that lets files be skipped, if the query's one column has few values, and no null. */
export async function soughtIn(
  sandbox: Sandbox,
  column: string,
  type: string,
  rows: string,
): Promise<Condition[]> {
  if (!['VARCHAR', 'INTEGER', 'BIGINT', 'DATE'].includes(type)) return [];
  const found = await sandbox.run(
    `SELECT DISTINCT CAST(#1 AS VARCHAR) FROM (${rows}) LIMIT ${MOST_SOUGHT + 1}`,
  );
  const texts = found.map(([value]) => value as string | null);
  if (texts.length === 0 || texts.length > MOST_SOUGHT || texts.includes(null)) return [];
  const values = (texts as string[]).map((each): Condition['values'][number] => {
    if (type === 'DATE') return { sql: `CAST(${text(each)} AS DATE)` };
    return type === 'VARCHAR'
      ? { sql: text(each), literal: { kind: 'string', text: each } }
      : { sql: each, literal: { kind: 'whole', text: each } };
  });
  return [{ column, operator: '=', values }];
}
