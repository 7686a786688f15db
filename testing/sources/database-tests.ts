import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Random } from '../proof/random.ts';
import type { Deployment } from '../service/deployment.ts';
import type { MariaDb, Postgres } from './databases.ts';
import { Ingesting, MOMENTS } from './ingesting.ts';

/** What must hold for a table of either database. */
export function databaseTests(deployment: Deployment, database: Postgres | MariaDb): void {
  const ingest = (table: string, target = {}, rest = {}) =>
    Ingesting.start(deployment, table, { ...database.connection, table }, target, rest);
  const equalsSource = async (ingesting: Ingesting) =>
    ingesting.holds(await database.sql(`SELECT * FROM ${ingesting.created.name}`));

  it('equals its source, with workers killed during the copy and during the stream', async () => {
    const random = new Random('database');
    const region = () => `'${random.pick(['east', 'west', 'a/b'])}'`;
    const values = Array.from({ length: 12_000 }, (_, id) => `('${id % 7}', ${id}, ${region()}, 0)`);
    await database.sql(`CREATE TABLE orders (shop varchar(9), id int, region varchar(9), amount int, PRIMARY KEY (shop, id));
      INSERT INTO orders VALUES ${values.join()}`);
    let next = values.length;
    const statement = (): string => {
      const some = `id % 997 = ${random.below(997)}`;
      return random.pick([
        () => `INSERT INTO orders VALUES ('${random.below(7)}', ${next++}, ${region()}, 1)`,
        () => `UPDATE orders SET amount = amount + 1 WHERE ${some}`,
        () => `UPDATE orders SET region = ${region()} WHERE ${some}`,
        () => `UPDATE orders SET shop = '${random.below(7)}' WHERE ${some}`,
        () => `DELETE FROM orders WHERE ${some}`,
      ])();
    };
    const feed = () =>
      database.sql(
        `BEGIN; ${Array.from({ length: 5 }, statement).join('; ')}; ${random.chance(0.2) ? 'ROLLBACK' : 'COMMIT'}`,
      );
    const orders = await ingest('orders', { partitionBy: 'region' }, { commitRecords: 2000 });
    await orders.killWorkers(feed, [MOMENTS.committed!]);
    await equalsSource(orders);
    await orders.killWorkers(feed, [MOMENTS.writing!, MOMENTS.committed!]);
    await equalsSource(orders);
    await orders.becomes({ state: 'running', deadLetters: 0 });
    await orders.remove();
  }, 600_000);

  it('follows added columns, with and without a default, and a restart of the server', async () => {
    await database.sql(
      "CREATE TABLE people (id int PRIMARY KEY, name text); INSERT INTO people VALUES (1, 'a'), (2, 'b')",
    );
    const people = await ingest('people', { type: 'cow', tableVersion: 6 });
    await equalsSource(people);
    await database.sql("ALTER TABLE people ADD age int; INSERT INTO people VALUES (3, 'c', 30)");
    await equalsSource(people);
    await database.sql(
      "ALTER TABLE people ADD tier varchar(9) DEFAULT 'basic'; UPDATE people SET tier = 'gold' WHERE id = 1",
    );
    await equalsSource(people);
    await database.restart();
    await database.sql('DELETE FROM people WHERE id = 2');
    await equalsSource(people);

    await database.sql('TRUNCATE TABLE people');
    await people.failsWith('the table was truncated');
    await people.remove();
  }, 200_000);

  it('lists the tables to pick from, and refuses at once what it cannot follow', async () => {
    const { api, root } = deployment;
    await database.sql('CREATE TABLE keyless (n int); CREATE TABLE keyed (a int, b int, PRIMARY KEY (b, a))');
    const { items } = await api.expecting<{ items: object[] }>(
      200,
      'POST',
      '/source-tables',
      database.connection,
    );
    expect(items).toContainEqual(expect.objectContaining({ name: 'keyed', key: ['b', 'a'] }));
    expect(items).toContainEqual(expect.objectContaining({ name: 'keyless', key: [] }));
    for (const [source, target, cause] of [
      [{ table: 'keyless' }, {}, 'has no primary key'],
      [{ table: 'x"`; DROP TABLE keyed; --' }, {}, 'has no table'],
      [{ table: 'keyed', password: 'wrong' }, {}, /authentication failed|Access denied/],
      [{ table: 'keyed' }, { key: 'a' }, "must hold the source table's primary key"],
      [{ table: 'keyed' }, { partitionBy: 'c' }, 'has no column c'],
    ] as const) {
      const body = {
        name: 'refused',
        source: { ...database.connection, ...source },
        target: { path: `${root}/refused`, ...target },
      };
      expect((await api.expecting<{ detail: string }>(422, 'POST', '/ingestions', body)).detail).toMatch(
        cause,
      );
    }
    expect(existsSync(`${root}/refused`)).toBe(false);
  });
}
