import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ID_AND_TS, SyntheticTable } from './synthetic-table.ts';

/** The columns after `id` and `ts`, by name: the id of a string, or the id and the fields of a record. */
type Columns = { [name: string]: number | [number, Columns] };

/** A synthetic table whose commits record column ids, as those of schema-on-read do. */
export class AlteredTable extends SyntheticTable {
  private readonly history: string[] = [];

  constructor(columns: Columns, partition = 'p', options: { path?: string; properties?: object } = {}) {
    super({ ...options, fields: [...ID_AND_TS], partition });
    this.alter(columns, '0');
  }

  /** Gives the table these columns from the next write on. */
  alter(columns: Columns, since = this.tick()) {
    this.fields.splice(ID_AND_TS.length, Infinity, ...avroFieldsOf(columns));
    const fields = JSON.stringify(identified({ id: 5, ts: 6, ...columns }));
    this.history.unshift(`{"version_id":${since},"type":"record","fields":${fields}}`);
    return this;
  }

  /** Upserts each row with a `ts` of 1. */
  put(...rows: Record<string, unknown>[]) {
    return this.commit(this.begin().rows(rows.map((row) => ({ ts: 1n, ...row }))));
  }

  /** Commits a write together with the history of the schema. */
  commit(write: ReturnType<SyntheticTable['begin']>) {
    this.writeHistory(write.time);
    return write.commit(this.tick(), { latest_schema: this.history[0] });
  }

  writeHistory(time: string) {
    mkdirSync(join(this.path, '.hoodie/.schema'), { recursive: true });
    writeFileSync(
      join(this.path, `.hoodie/.schema/${time}.schemacommit`),
      `{"schemas":[${this.history.join()}]}`,
    );
  }
}

function avroFieldsOf(columns: Columns): object[] {
  return Object.entries(columns).map(([name, column]) => ({
    name,
    type: [
      'null',
      Array.isArray(column) ? { type: 'record', name, fields: avroFieldsOf(column[1]) } : 'string',
    ],
    default: null,
  }));
}

function identified(columns: Columns): object[] {
  return Object.entries(columns).map(([name, column]) =>
    Array.isArray(column)
      ? { id: column[0], name, type: { type: 'record', fields: identified(column[1]) } }
      : { id: column, name, type: 'string' },
  );
}
