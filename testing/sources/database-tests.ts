import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TableWriter } from '@laketender/engine/write/table-writer';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { IS_LONG, report, SEED } from '../proof/form.ts';
import { Random } from '../proof/random.ts';
import { readValues } from '../rows.ts';
import type { Deployment } from '../service/deployment.ts';
import { expirePartitions } from '../services.ts';
import { SourceHistory, type Design } from './database-history.ts';
import { DatabaseIngesting } from './database-ingesting.ts';
import type { SourceDatabase } from './databases.ts';
import { MOMENTS, type Ingesting } from './ingesting.ts';

export const NO_DIFFERENCE = { written: 0, removed: 0, otherRows: 0 };
const START_TIMEOUT_MS = 600_000;

/** Runs a server around the tests of a `describe`, and removes each test's ingestions after it. */
export function ingestingFrom(deployment: Deployment, database: SourceDatabase): DatabaseIngesting {
  const ingestions = new DatabaseIngesting(deployment, database);
  beforeAll(() => database.start(), START_TIMEOUT_MS);
  afterEach(() => ingestions.removeAll());
  afterAll(() => database.stop());
  return ingestions;
}

/** What must hold for a table of every server. */
export function databaseTests(ingestions: DatabaseIngesting): void {
  const { database, deployment } = ingestions;
  const hasDeferrableKey = database.kind === 'postgres';
  const begin = async (table: string, design: Design, target = {}) => {
    const random = new Random(`${SEED} ${database.label} ${table}`);
    const history = new SourceHistory(database, table, design, random);
    await history.create();
    const ingesting = await ingestions.start(table, { target });
    await ingestions.equalsSource(ingesting);
    return { history, ingesting, random };
  };

  it('follows each migration, and each change of partitions', async () => {
    const follow = async (table: string, design: Design, kind: 'migrations' | 'partitionChanges') => {
      const { history, ingesting } = await begin(table, design);
      for (const [name, step] of Object.entries(history[kind])) {
        await step();
        await history.change();
        await ingestions.equalsSource(ingesting, `After "${name}":`);
      }
      await ingesting.becomes({ state: 'running', deadLetters: 0 });
    };
    await Promise.all([
      follow('migrated', {}, 'migrations'),
      follow('parted', { isPartitioned: true }, 'partitionChanges'),
    ]);
  });

  const designs = [
    [{ isPartitioned: true, hasDeferrableKey }, {}],
    [{}, { type: 'cow', tableVersion: 6 }],
    [{ isPartitioned: true }, { tableVersion: 6 }],
    [{ hasDeferrableKey }, { index: 'BUCKET', buckets: 3 }],
  ] as const;
  const quickDesigns = designs.slice(0, database.kind === 'postgres' ? 1 : 0);
  for (const [number, [design, target]] of (IS_LONG ? designs : quickDesigns).entries())
    it(`equals its source through a drawn history of ${JSON.stringify({ ...design, ...target })}`, async () => {
      const { history, ingesting, random } = await begin(`drawn${number}`, design, target);
      const steps = { ...history.migrations, ...('isPartitioned' in design && history.partitionChanges) };
      const faults: Record<string, () => Promise<unknown>> = {
        kill: () => ingestions.killProcesses(),
        pause: () => ingesting.change({ paused: true }),
        ...(IS_LONG && { restart: () => database.restart() }),
      };
      const rounds = IS_LONG ? 30 : 4;
      const done: string[] = [];
      for (let round = 0; round < rounds; round++) {
        const names = Array.from({ length: random.between(0, 3) }, () => random.pick(Object.keys(steps)));
        names.push('change', 'change', ...(round % 2 === 1 ? [random.pick(Object.keys(faults))] : []));
        for (const name of random.shuffled(names)) {
          done.push(name);
          await (steps[name] ?? faults[name] ?? (() => history.change()))();
          await sleep(random.pick([0, 0, 100, 600]));
        }
        await ingesting.change({ paused: false });
        await ingestions.equalsSource(
          ingesting,
          `With the seed ${SEED}, after ${done.slice(-12).join(', ')}:`,
        );
      }
      await ingesting.becomes({ state: 'running', deadLetters: 0 });
      report(`Histories of ${database.label}`, { ...design, ...target, rounds, steps: done.length });
    }, 1_800_000);

  it.runIf(IS_LONG || database.kind === 'postgres')(
    'equals its source, with workers killed during the copy and during the stream',
    async () => {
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
      const orders = await ingestions.start('orders', {
        target: { partitionBy: 'region' },
        commitRecords: 2000,
      });
      await orders.killWorkers(feed, [MOMENTS.committed!]);
      await ingestions.equalsSource(orders);
      // In the quick form, the drawn history has the kills during the stream.
      if (IS_LONG) {
        await orders.killWorkers(feed, [MOMENTS.writing!, MOMENTS.committed!]);
        await ingestions.equalsSource(orders);
      }
      await orders.becomes({ state: 'running', deadLetters: 0 });
    },
    600_000,
  );

  it('keeps masks on their values when two columns exchange names', async () => {
    const { api } = deployment;
    await database.sql(
      "CREATE TABLE people (id int PRIMARY KEY, ssn text, note text, town text); INSERT INTO people VALUES (1, 'hush', 'kind', 'Ely')",
    );
    const people = await ingestions.start('people');
    await ingestions.equalsSource(people);
    const { id, name } = people.created.table;
    await api.expecting(200, 'PUT', `/tables/${id}/masks`, { masks: { ssn: 'hash' } });
    const view = {
      name: `${name}_notes`,
      table: name,
      columns: ['note', 'town'],
      masks: { note: { sql: 'upper(note)' } },
    };
    await api.expecting(201, 'POST', '/views', view);
    const renames = ['ssn TO x', 'note TO ssn', 'x TO note'];
    await database.sql(renames.map((rename) => `ALTER TABLE people RENAME COLUMN ${rename}`).join('; '));
    await ingestions.equalsSource(people);
    const viewer = await api.issue(`${name}_viewer`, 'viewer');
    expect((await viewer.query(`SELECT note, town FROM ${name}`)).rows).toEqual([[null, 'Ely']]);
    expect((await api.query(`FROM ${view.name}`)).rows).toEqual([[null, 'Ely']]);
  });

  it('refuses a design under which an older value would stay', async () => {
    await database.sql('CREATE TABLE revised (id int PRIMARY KEY, revision decimal(50))');
    expect(await ingestions.refuses('revised', {}, { ordering: 'revision' })).toContain(
      'where 9 comes after 10',
    );
    expect(await ingestions.refuses('revised', {}, { partialUpdates: true })).toContain(
      'takes a null for no change',
    );
  });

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
    expect(await ingestions.refuses('keyless')).toContain('has no primary key');
    expect(await ingestions.refuses('x"`; DROP TABLE keyed; --')).toContain('has no table');
    expect(await ingestions.refuses('keyed', { password: 'wrong' })).toMatch(
      /authentication failed|Access denied/,
    );
    expect(await ingestions.refuses('keyed', {}, { key: 'a' })).toContain(
      "must hold the source table's primary key",
    );
    expect(await ingestions.refuses('keyed', {}, { partitionBy: 'c' })).toContain('has no column c');
    expect(existsSync(`${root}/refused`)).toBe(false);
  });
}

/** These are the same for every server. `unlogged` runs statements that do not reach the ingestion's log. */
export function comparisonTests(
  ingestions: DatabaseIngesting,
  unlogged: (sql: string) => Promise<unknown>,
): void {
  const { database, deployment } = ingestions;
  const rowsUpTo = (count: number) => Array.from({ length: count }, (_, id) => `(${id}, ${id})`).join();
  const writeBeside = async ({ path }: Ingesting, row: Record<string, unknown>) => {
    const writer = await TableWriter.open(path, { lock: { provider: 'filesystem' } });
    const batch = await writer.newBatch();
    batch.add([{ op: 'upsert', row }]);
    await writer.commit(batch, 'upsert').finally(() => Promise.all([batch.close(), writer.close()]));
  };

  it("repairs on its schedule what the log never had, and removes other writers' rows only when told to", async () => {
    await database.sql(
      `CREATE TABLE drifting (id int PRIMARY KEY, v int); INSERT INTO drifting VALUES ${rowsUpTo(10)}`,
    );
    const drifting = await ingestions.start('drifting', {
      source: { reconcileHours: 0 },
      target: { ordering: 'v' },
    });
    await ingestions.equalsSource(drifting);
    await unlogged(
      'UPDATE drifting SET v = -1 WHERE id = 5; DELETE FROM drifting WHERE id < 2; INSERT INTO drifting VALUES (10, 10)',
    );
    await drifting.change({ source: { reconcileHours: 0.0001 } });
    await ingestions.equalsSource(drifting);
    await drifting.change({ source: { reconcileHours: 0 } });

    await writeBeside(drifting, { id: 99, v: 99 });
    expect(await ingestions.compare(drifting, 'copy')).toMatchObject({
      kind: 'copy',
      rows: 9,
      removed: 0,
      otherRows: 1,
    });
    const operator = await deployment.api.issue(`operator of ${database.label}`, 'operator');
    await operator.expecting(403, 'POST', `${drifting.route}/copy`, { removeOtherRows: true });
    expect(await ingestions.compare(drifting, 'copy', { removeOtherRows: true })).toMatchObject({
      written: 0,
      removed: 1,
    });
    expect(await readValues(drifting.path)).toHaveLength(9);
  });

  it.runIf(IS_LONG)(
    'leaves an expired partition away in a reconciliation, and restores it in a copy',
    async () => {
      await database.sql(
        `CREATE TABLE expiring (id int PRIMARY KEY, v int); INSERT INTO expiring VALUES ${rowsUpTo(3)}`,
      );
      const expiring = await ingestions.start('expiring', { target: { key: 'id,v', partitionBy: 'v' } });
      await expiring.becomes({ records: 3 });
      await expirePartitions(expiring.path, {
        lock: { provider: 'filesystem' },
        olderThanDays: 1e-9,
        partitions: ['0'],
      });
      await unlogged('INSERT INTO expiring VALUES (9, 1); DELETE FROM expiring WHERE id = 2');
      expect(await ingestions.compare(expiring, 'reconcile')).toMatchObject({
        rows: 3,
        written: 1,
        removed: 1,
      });
      expect(await readValues(expiring.path)).not.toContainEqual({ id: 0, v: 0 });
      await ingestions.compare(expiring, 'copy');
      await ingestions.equalsSource(expiring);
    },
  );

  it.runIf(IS_LONG)(
    'reconciles at its pace beside a busy log, and counts only what the log never had',
    async () => {
      await database.sql(
        `CREATE TABLE busy (id int PRIMARY KEY, v int); INSERT INTO busy VALUES ${rowsUpTo(600)}`,
      );
      const busy = await ingestions.start('busy', { source: { reconcileRowsPerSecond: 200 } });
      await ingestions.equalsSource(busy);
      await unlogged('UPDATE busy SET v = -1 WHERE id IN (0, 598); DELETE FROM busy WHERE id = 300');
      const comparing = ingestions.compare(busy, 'reconcile');
      let isOver = false;
      void comparing.finally(() => (isOver = true));
      for (let n = 0; !isOver; n++) {
        const id = (2 * n * 37 + 1) % 600;
        await database.sql(
          `UPDATE busy SET v = v + 1 WHERE id % 50 = ${id % 50}; UPDATE busy SET id = ${1001 + 2 * n} WHERE id = ${id}`,
        );
        await sleep(100);
      }
      const { startedAt, finishedAt, ...counts } = await comparing;
      expect(counts).toMatchObject({ kind: 'reconciliation', written: 2, removed: 1, otherRows: 0 });
      expect(Date.parse(finishedAt!) - Date.parse(startedAt)).toBeGreaterThan(2500);
      await ingestions.equalsSource(busy);
    },
  );

  it.runIf(IS_LONG)(
    'goes on with a comparison after a kill, and still removes just the rows that went',
    async () => {
      const fill = (from: number) => Array.from({ length: 50_000 }, (_, i) => `(${from + i}, ${i})`).join();
      await database.sql('CREATE TABLE large (id int PRIMARY KEY, v int)');
      for (const from of [0, 50_000, 100_000]) await database.sql(`INSERT INTO large VALUES ${fill(from)}`);
      const large = await ingestions.start('large', { source: { reconcileRowsPerSecond: 8000 } });
      await ingestions.equalsSource(large);
      await unlogged(
        'UPDATE large SET v = -1 WHERE id IN (7, 140000); DELETE FROM large WHERE id IN (8, 140001)',
      );
      const { records } = await large.state();
      const comparing = ingestions.compare(large, 'reconcile');
      await large.becomes({ records: records + 1 });
      await ingestions.killProcesses();
      expect(await comparing).toMatchObject({ rows: 149_998, written: 2, removed: 2 });
      await ingestions.equalsSource(large);
    },
    600_000,
  );
}
