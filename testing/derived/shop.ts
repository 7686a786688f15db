import { DuckDBInstance } from '@duckdb/node-api';
import { TableWriter } from '@laketender/engine/write/table-writer';
import { jsonValueOf } from '@laketender/query/sql/json-values';
import { parseColumnType } from '@laketender/table-format/record/column-types';
import { openTable } from '@laketender/table-format/table/hudi-table';
import type { Random } from '../proof/random.ts';
import { clusterTable, compactTable, createSavepoint, restoreTable } from '../services.ts';

export const LOCKING = { lock: { provider: 'filesystem' }, timezone: 'UTC' } as const;

const COLUMNS = {
  orders: {
    ...{ id: 'long', region: 'string', customer: 'int', status: 'string', qty: 'int' },
    ...{ amount: 'decimal(10,2)', weight: 'double', ts: 'timestamp', note: 'string' },
  },
  customers: { id: 'int', tier: 'string', city: 'string', credit: 'long' },
};
const SQL_TYPES = { string: 'VARCHAR', timestamp: 'TIMESTAMPTZ' };
type Name = keyof typeof COLUMNS;
type Row = Record<string, unknown>;

/** Two Hudi tables with a random history, and beside them their rows in memory, which no code of the product reads. */
export class Shop {
  private rows: Record<Name, Map<number, Row>> = { orders: new Map(), customers: new Map() };
  private saved: { savepoint: string; orders: Map<number, Row> } | undefined;
  private oracle: Awaited<ReturnType<DuckDBInstance['connect']>> | undefined;

  constructor(
    private readonly random: Random,
    private readonly folder: string,
    private readonly design: { type: string; version: number },
  ) {}

  pathOf(name: string): string {
    return `${this.folder}/${name}`;
  }

  /** Upserts and deletes about so many random rows, in one commit. */
  async change(name: Name, count: number): Promise<void> {
    const { random } = this;
    const rows = this.rows[name];
    const ids = new Set(Array.from({ length: count }, () => random.below(name === 'orders' ? 400 : 14)));
    const changes = [...ids].map((id) => {
      const [old, fresh] = [rows.get(id), name === 'orders' ? this.order(id) : this.customer(id)];
      if (old && random.chance(0.3)) return (rows.delete(id), { op: 'delete', row: old });
      const column = random.pick(Object.keys(fresh));
      const row = old && random.chance(0.6) ? { ...old, [column]: fresh[column] } : fresh;
      return (rows.set(id, row), { op: 'upsert', row });
    });
    const create = {
      name,
      ...this.design,
      key: ['id'],
      partitionBy: name === 'orders' ? ['region'] : [],
      index: 'GLOBAL_BLOOM',
    };
    const writer = await TableWriter.open(this.pathOf(name), { ...LOCKING, create, fileBytes: 2000 });
    const batch = await writer.newBatch();
    batch.declare(
      Object.entries(COLUMNS[name]).map(([name, type]) => ({ name, type: parseColumnType(type) })),
    );
    batch.add(changes);
    await writer.commit(batch, 'upsert');
    await Promise.all([batch.close(), writer.close()]);
    this.oracle = undefined;
  }

  async serve(service: 'compact' | 'cluster'): Promise<void> {
    if (service === 'cluster') await clusterTable(this.pathOf('orders'), { ...LOCKING, sortBy: ['qty'] });
    else if (this.design.type === 'MERGE_ON_READ') await compactTable(this.pathOf('orders'), LOCKING);
  }

  async savepoint(): Promise<void> {
    const savepoint = (await openTable(this.pathOf('orders'))).timeline.completedWrites.at(-1)!.time;
    await createSavepoint(this.pathOf('orders'), { ...LOCKING, instant: savepoint });
    this.saved = { savepoint, orders: new Map(this.rows.orders) };
  }

  async restore(): Promise<void> {
    await restoreTable(this.pathOf('orders'), { ...LOCKING, savepoint: this.saved!.savepoint });
    [this.rows.orders, this.oracle] = [new Map(this.saved!.orders), undefined];
  }

  /** A full recomputation. */
  async answer(sql: string): Promise<{ columns: string[]; types: string[]; rows: unknown[][] }> {
    const result = await (await this.connect()).runAndReadAll(sql);
    const rows = result.getRows().map((row) => row.map(jsonValueOf));
    return { columns: result.columnNames(), types: result.columnTypes().map(String), rows };
  }

  private async connect() {
    if (this.oracle) return this.oracle;
    const oracle = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
    await oracle.run("SET TimeZone = 'UTC'");
    for (const [name, columns] of Object.entries(COLUMNS)) {
      const declared = Object.entries(columns).map(
        ([column, type]) => `${column} ${SQL_TYPES[type] ?? type}`,
      );
      const literal = (value) => (value === null ? 'NULL' : `'${String(value).replaceAll("'", "''")}'`);
      const values = [...this.rows[name].values()].map(
        (row) => `(${Object.keys(columns).map((each) => literal(row[each]))})`,
      );
      await oracle.run(
        `CREATE TABLE ${name} (${declared}); ${values.length > 0 ? `INSERT INTO ${name} VALUES ${values}` : ''}`,
      );
    }
    return (this.oracle = oracle);
  }

  private order(id: number): Row {
    const { random } = this;
    const orNull = (value) => (random.chance(0.08) ? null : value);
    return {
      id,
      region: random.pick(['east', 'west', 'a/b']),
      customer: orNull(random.below(16)),
      status: orNull(random.pick(['new', 'paid', 'paid', 'sent', "it's", ''])),
      qty: orNull(random.between(-2, 9)),
      amount: orNull((random.between(-500, 99_999) / 100).toFixed(2)),
      weight: orNull(random.chance(0.02) ? random.pick([1e19, 'NaN', 'Infinity']) : random.below(4000) / 4),
      ts: orNull(new Date(Date.UTC(2025, 11, 28) + random.below(9 * 86_400) * 1000).toISOString()),
      note: orNull(`n${random.below(50)}`),
    };
  }

  private customer(id: number): Row {
    const { random } = this;
    return {
      id,
      tier: random.pick(['gold', 'basic', null]),
      city: random.pick(['Oslo', 'Lima', 'Pune']),
      credit: random.below(9),
    };
  }
}

/** Rows as text, with doubles rounded, since their sums depend on the order of the rows. A table has each time in UTC. */
export function comparable(rows: unknown[][], isOrdered = false): string[] {
  const rounded = (_, value) =>
    typeof value === 'number'
      ? Number(value.toPrecision(11))
      : typeof value === 'string'
        ? value.replace(/(\.\d{6})Z$/, '$1')
        : value;
  const lines = rows.map((row) => JSON.stringify(row, rounded));
  return isOrdered ? lines : lines.sort();
}
