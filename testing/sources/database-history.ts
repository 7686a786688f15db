import type { Random } from '../proof/random.ts';
import type { SourceDatabase } from './databases.ts';

export interface Design {
  isPartitioned?: boolean;
  /** PostgreSQL only. */
  hasDeferrableKey?: boolean;
}

type Steps = Record<string, () => Promise<unknown>>;

/** Each partition has so many ids. A table without partitions draws its ids from the same ranges. */
const RANGE = 10_000_000;
const FIRST_ROWS = 12;

/** A table of a real server, and what an application and its migrations do to it. Any statement that fails is an error. */
export class SourceHistory {
  private ranges: number[] = [0, 1, 2];
  private partitions = new Map<number, string>();
  private extraColumns: string[] = [];
  private count = 0;

  constructor(
    private readonly database: SourceDatabase,
    readonly table: string,
    private readonly design: Design,
    private readonly random: Random,
  ) {}

  async create(): Promise<void> {
    await this.createAs(this.table);
    for (const range of this.ranges) await this.fill(this.table, range);
  }

  /** A few statements in one transaction, which is sometimes rolled back. */
  async change(): Promise<void> {
    const { random, table } = this;
    const ids = (await this.database.sql(`SELECT id FROM ${table} ORDER BY id`)).map(({ id }) => id);
    const some = () => random.pick(ids) ?? 0;
    const statements = [
      () =>
        `INSERT INTO ${table} (id, v, w, note) VALUES (${this.newId()}, ${random.below(99)}, 1, ${this.note()})`,
      () => `UPDATE ${table} SET v = v + 1 WHERE id % 3 = ${random.below(3)}`,
      () => `UPDATE ${table} SET note = ${this.note()} WHERE id = ${some()}`,
      () =>
        `UPDATE ${table} SET ${random.pick(['w', ...this.extraColumns])} = ${random.below(99)} WHERE id = ${some()}`,
      () => `UPDATE ${table} SET id = ${this.newId()} WHERE id = ${some()}`,
      () => `DELETE FROM ${table} WHERE id = ${some()}`,
      ...(this.design.hasDeferrableKey ? [() => `UPDATE ${table} SET id = id + 1`] : []),
    ];
    const chosen = random.shuffled(statements).slice(0, random.between(2, statements.length));
    await this.run(
      `BEGIN; ${chosen.map((each) => each()).join('; ')}; ${random.chance(0.15) ? 'ROLLBACK' : 'COMMIT'}`,
    );
  }

  get migrations(): Steps {
    // MySQL exchanges no partition of a table whose columns were changed without a copy.
    const algorithm = this.design.isPartitioned && !this.isPostgres ? ', ALGORITHM=COPY' : '';
    const alter = (clause: string) => `ALTER TABLE ${this.table} ${clause}${algorithm}`;
    const { table } = this;
    return {
      'swap by renaming': async () => {
        const [next, old] = [this.newName(table), this.newName(table)];
        await this.createAs(next);
        await this.run(`INSERT INTO ${next} SELECT id, v + 1, w, note FROM ${table} WHERE id % 4 <> 1`);
        await this.run(
          this.isPostgres
            ? `${alter(`RENAME TO ${old}`)}; ALTER TABLE ${next} RENAME TO ${table}`
            : `RENAME TABLE ${table} TO ${old}, ${next} TO ${table}`,
        );
        await this.run(`UPDATE ${old} SET v = -1`);
      },
      'replace a column under its name': () =>
        this.run(
          alter('ADD v2 int'),
          `UPDATE ${table} SET v2 = v + 7`,
          alter('DROP v'),
          alter('RENAME COLUMN v2 TO v'),
        ),
      'drop a column and add it': () => this.run(alter('DROP w'), alter('ADD w int')),
      'change every value by DDL': () =>
        this.run(
          this.isPostgres
            ? alter('ALTER v TYPE int USING v % 1000 * 100')
            : alter('CHANGE v w int, CHANGE w v int'),
        ),
      'add a column with a default': () => this.run(alter(`ADD ${this.newColumn()} int DEFAULT 5`)),
      'add an empty column': () => this.run(alter(`ADD ${this.newColumn()} int`)),
      'drop a column': () => this.run(...this.extraColumns.splice(0, 1).map((name) => alter(`DROP ${name}`))),
      truncate: async () => {
        await this.run(`TRUNCATE TABLE ${table}`);
        for (const range of this.ranges) await this.fill(table, range, FIRST_ROWS / 2);
      },
      'drop and create': async () => {
        await this.run(`DROP TABLE ${table}`);
        await this.createAs(table);
        await this.fill(table, this.ranges[0]!);
      },
    };
  }

  get partitionChanges(): Steps {
    const { table, isPostgres } = this;
    const alter = (clause: string) => `ALTER TABLE ${table} ${clause}`;
    const some = () => this.partitions.get(this.random.pick(this.ranges))!;
    const add = async () => {
      const range = this.newRange();
      await this.run(
        isPostgres
          ? `CREATE TABLE ${this.partitions.get(range)} PARTITION OF ${table} ${this.boundsOf(range)}`
          : alter(`ADD PARTITION (PARTITION ${this.partitions.get(range)} ${this.boundsOf(range)})`),
      );
      return range;
    };
    const oldest = async () => {
      if (this.ranges.length < 2) await add();
      return this.partitions.get(this.ranges.shift()!)!;
    };
    const loose = async (name: string, range: number) => {
      await this.run(
        ...(isPostgres
          ? [`CREATE TABLE ${name} (LIKE ${table})`]
          : [`CREATE TABLE ${name} LIKE ${table}`, `ALTER TABLE ${name} REMOVE PARTITIONING`]),
      );
      await this.fill(name, range, FIRST_ROWS - 3);
    };
    return {
      'add a partition': async () => this.fill(table, await add()),
      'drop a partition': async () =>
        this.run(isPostgres ? `DROP TABLE ${await oldest()}` : alter(`DROP PARTITION ${await oldest()}`)),
      'truncate a partition': () =>
        this.run(isPostgres ? `TRUNCATE ${some()}` : alter(`TRUNCATE PARTITION ${some()}`)),
      'attach or exchange a partition': async () => {
        const range = isPostgres ? this.newRange() : this.random.pick(this.ranges);
        const partition = this.partitions.get(range)!;
        const name = isPostgres ? partition : this.newName(table);
        await loose(name, range);
        await this.run(
          alter(
            isPostgres
              ? `ATTACH PARTITION ${name} ${this.boundsOf(range)}`
              : `EXCHANGE PARTITION ${partition} WITH TABLE ${name}`,
          ),
        );
      },
      ...(isPostgres && {
        'detach a partition': async () => {
          const name = await oldest();
          await this.run(alter(`DETACH PARTITION ${name}`), `UPDATE ${name} SET v = -1`);
        },
      }),
    };
  }

  private get isPostgres(): boolean {
    return this.database.kind === 'postgres';
  }

  private async createAs(name: string): Promise<void> {
    const { isPartitioned, hasDeferrableKey } = this.design;
    const create = `CREATE TABLE ${name} (id int PRIMARY KEY ${hasDeferrableKey ? 'DEFERRABLE' : ''}, v int, w int, note text)`;
    this.extraColumns = [];
    this.partitions = new Map(this.ranges.map((range) => [range, this.newName(this.table)]));
    const parts = [...this.partitions];
    if (!isPartitioned) return this.run(create);
    if (!this.isPostgres)
      return this.run(
        `${create} PARTITION BY LIST (id DIV ${RANGE}) (${parts.map(([range, part]) => `PARTITION ${part} ${this.boundsOf(range)}`)})`,
      );
    await this.run(
      `${create} PARTITION BY RANGE (id)`,
      ...parts.map(([range, part]) => `CREATE TABLE ${part} PARTITION OF ${name} ${this.boundsOf(range)}`),
    );
  }

  /** With consecutive ids, so that moving every key by one makes them collide. */
  private fill(name: string, range: number, count = FIRST_ROWS): Promise<void> {
    const rows = Array.from(
      { length: count },
      (_, i) => `(${range * RANGE + i}, ${this.random.below(99)}, ${i}, ${this.note()})`,
    );
    return this.run(`INSERT INTO ${name} (id, v, w, note) VALUES ${rows.join()}`);
  }

  private boundsOf(range: number): string {
    return this.isPostgres
      ? `FOR VALUES FROM (${range * RANGE}) TO (${(range + 1) * RANGE})`
      : `VALUES IN (${range})`;
  }

  /** PostgreSQL stores the long ones apart, and leaves them out of its log of an update. */
  private note(): string {
    const pieces = this.random.chance(0.3) ? 1500 : 1;
    return `'${Array.from({ length: pieces }, () => this.random.below(2 ** 30).toString(36)).join('')}'`;
  }

  private newId(): number {
    return this.random.pick(this.ranges) * RANGE + 1000 * ++this.count;
  }

  private newName(stem: string): string {
    return `${stem}_${++this.count}`;
  }

  private newColumn(): string {
    this.extraColumns.push(this.newName('extra'));
    return this.extraColumns.at(-1)!;
  }

  private newRange(): number {
    const range = this.ranges.at(-1)! + 1;
    this.ranges.push(range);
    this.partitions.set(range, this.newName(this.table));
    return range;
  }

  private async run(...statements: string[]): Promise<void> {
    for (const statement of statements) await this.database.sql(statement);
  }
}
