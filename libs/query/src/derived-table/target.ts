import { RefusedError } from '@laketender/common/errors';
import { columnName, identifier, sqlType, text } from '@laketender/engine/duckdb/sql';
import { objectIn } from '@laketender/engine/input/json-lines';
import { relationOf } from '@laketender/engine/read/relation-of';
import { jsonObjectOf, jsonOf } from '@laketender/engine/read/text-values';
import type { Batch } from '@laketender/engine/write/batch';
import { isRoundedIn, longsMadeDoubles } from '@laketender/engine/write/rounding';
import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import { quoted } from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { exceptIdentical } from '../incremental/exact-equality.ts';
import { conditionOnValuesOf, type RowLoader } from '../incremental/row-loader.ts';
import type { Sandbox } from '../sql/sandbox.ts';
import { keyColumnOf, recordKeyOf, type TargetColumn } from './target-columns.ts';

/** Queries for all the rows that the table is to have, or for the added and the removed rows. */
export type Result = { all: string } | { plus: string; minus: string };

const KEY = '_hoodie_record_key';

/** Turns a result into the upserts and deletes that a derived table needs. */
export class Target {
  private readonly fields: Field[];
  /** A query for the keys that the table must not have yet. */
  private newKeys: string | undefined;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly loader: RowLoader,
    private readonly table: HudiTable,
    private readonly batch: Batch,
    private readonly columns: TargetColumn[],
    private readonly namesItsField: boolean,
  ) {
    batch.declare(columns);
    this.fields = batch.schema.fields;
  }

  /**
   * Adds the result's upserts and deletes to the batch. `isUnique` says that the result's keys are known to
   * be unique, so they are not checked.
   */
  async take(result: Result, isUnique: boolean): Promise<void> {
    const { sandbox } = this;
    const [wanted, had] = ['wanted', 'had'].map((kind) => identifier(sandbox.newName(kind))) as [
      string,
      string,
    ];
    await sandbox.run(`CREATE TABLE ${wanted} AS ${this.keyed('all' in result ? result.all : result.plus)}`);
    await sandbox.run(
      `CREATE VIEW ${had} AS ${'all' in result ? await this.storedRows() : this.keyed(result.minus)}`,
    );
    if (!isUnique) {
      await this.refuseAny(`SELECT ${KEY} FROM ${wanted} GROUP BY ALL HAVING count(*) > 1`);
      if ('plus' in result) this.newKeys = `SELECT ${KEY} FROM ${wanted} ANTI JOIN ${had} USING (${KEY})`;
    }
    for await (const keys of sandbox.stream(
      `SELECT DISTINCT ${KEY} FROM ${had} ANTI JOIN ${wanted} USING (${KEY})`,
    )) {
      this.batch.add(keys.map(([key]) => ({ op: 'delete', key: key as string, row: {} })));
      await this.batch.spill();
    }
    const json = jsonObjectOf(this.fields.map(({ name, type }) => [name, jsonOf(identifier(name), type)]));
    for await (const rows of sandbox.stream(
      `SELECT ${KEY}, ${json} FROM (${await exceptIdentical(sandbox, wanted, 'EXCEPT', had)})`,
    )) {
      this.batch.add(
        rows.map(([key, row]) => ({ op: 'upsert', key: key as string, row: objectIn(row as string) })),
      );
      await this.batch.spill();
    }
  }

  /**
   * SQL for the rows with their record key, in the table's columns. A column that the SQL no longer produces
   * is null.
   */
  private keyed(rows: string): string {
    const { fields, columns } = this;
    const values = fields.map(({ name, type }) => {
      const column = columns[positionOfColumn(columns, name)];
      return `CAST(${column ? this.unrounded(column) : 'NULL'} AS ${sqlType(type)}) AS ${identifier(name)}`;
    });
    const names = Array.from({ length: columns.at(-1)!.position + 1 }, (_, i) => columnName(i));
    const key = this.table.config.recordKeyFields.map((name) => keyColumnOf(fields, name));
    return `SELECT ${recordKeyOf(key, this.namesItsField)} AS ${KEY}, *
      FROM (SELECT ${values.join(', ')} FROM (${rows}\n) result(${names.join(', ')}))`;
  }

  /**
   * SQL for a column's value, which fails rather than round it: the table can have doubles where the SQL now
   * produces longs.
   */
  private unrounded(column: TargetColumn): string {
    const { name, type, position } = column;
    const value = columnName(position);
    const conditions = isRoundedIn(value, type, name, longsMadeDoubles([column], this.fields));
    const refusal = `The table has ${name} as a double, which would round a whole number of the result. Give the column another name.`;
    return conditions.length > 0
      ? `CASE WHEN ${conditions.join(' OR ')} THEN error(${text(refusal)}) ELSE ${value} END`
      : value;
  }

  private async storedRows(): Promise<string> {
    const relation = await relationOf(this.table, { kind: 'snapshot' });
    const names = relation.fields.map(({ name }) => name);
    const values = this.fields.map(
      ({ name, type }) =>
        `CAST(${names.includes(name) ? identifier(name) : 'NULL'} AS ${sqlType(type)}) AS ${identifier(name)}`,
    );
    const wanted = names.filter((name) => name === KEY || !isMetaField(name));
    return `SELECT ${KEY}, ${values.join(', ')} FROM (${await this.loader.load(relation, wanted)})`;
  }

  /**
   * Refuses the commit if a new key is already in the table. The writer's lookup shows whether that is
   * possible, but it also finds keys that a log has deleted. So the table's keys are read to make sure, and
   * only when the lookup suggests a clash.
   */
  async approve({ inserted, deleted }: { inserted: number; deleted: number }): Promise<void> {
    const { newKeys } = this;
    if (!newKeys) return;
    const [[count] = []] = await this.sandbox.run(`SELECT count(*) FROM (${newKeys})`);
    if (!count || inserted - deleted === Number(count) - this.batch.deletes) return;
    const relation = await relationOf(this.table, { kind: 'snapshot' });
    const stored = await this.loader.load(
      relation,
      [KEY],
      [await conditionOnValuesOf(this.sandbox, KEY, 'VARCHAR', newKeys)],
    );
    await this.refuseAny(`FROM (${stored}) SEMI JOIN (${newKeys}) USING (${KEY})`);
  }

  private async refuseAny(repeatedKeys: string): Promise<void> {
    const [[key] = []] = await this.sandbox.run(`${repeatedKeys} LIMIT 1`);
    if (typeof key === 'string')
      throw new RefusedError(
        `Several rows of the result have the key ${quoted(key)}. Add a column to the key, or keep one row of each, as with QUALIFY.`,
      );
  }
}
