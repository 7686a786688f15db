import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import type { DatabaseIngesting } from '../../../../testing/sources/database-ingesting.ts';
import {
  comparisonTests,
  databaseTests,
  ingestingFrom,
  NO_DIFFERENCE,
} from '../../../../testing/sources/database-tests.ts';
import { MariaDb, MySql } from '../../../../testing/sources/databases.ts';

const deployment = Deployment.forThisFile().observingRarely().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });

describe('MySQL 8.4', () => {
  const mysql = new MySql();
  const ingestions = ingestingFrom(deployment, mysql);
  databaseTests(ingestions);
  comparisonTests(ingestions, (sql) => mysql.sql(`SET sql_log_bin = 0; ${sql}; SET sql_log_bin = 1`));
  logTests(ingestions);

  it("trusts the server's own certificate, given its ca.pem", async () => {
    await mysql.sql('CREATE TABLE secure (id int PRIMARY KEY); INSERT INTO secure VALUES (1)');
    expect(await ingestions.refuses('secure', { tls: true })).toContain('ca.pem');
    const ca = readFileSync(`${mysql.folder}/data/ca.pem`, 'utf8');
    const secure = await ingestions.start('secure', { source: { tls: { ca: ca.replace(/\0?$/, '\0') } } });
    await secure.holds([{ id: 1 }]);
    await mysql.sql('INSERT INTO secure VALUES (2)');
    await secure.holds([{ id: 1 }, { id: 2 }]);
  });

  it('reads an encrypted log with compressed transactions and partial updates, and gives JSON as a query does', async () => {
    const settings = (on: boolean) =>
      mysql.sql(`SET GLOBAL binlog_encryption = ${on}, binlog_row_metadata = '${on ? 'FULL' : 'MINIMAL'}';
        SET binlog_transaction_compression = ${on}, binlog_row_value_options = '${on ? 'PARTIAL_JSON' : ''}'`);
    await settings(true);
    onTestFinished(() => settings(false).then(() => undefined));
    const documents = [
      `JSON_OBJECT('price', 1.50, 'at', NOW(6), 'day', CURDATE(), 'span', TIME '-01:02:03.5', 'raw', REPEAT(x'ff', 70), '10', 1, '9', 2, 'é', NULL)`,
      `'[1.0, -0.0, 1e15, 1e14, 1.5e-15, 1e-16, 1234567890123456.5, 1e300, 18446744073709551615, -70000, true, "\\\\u0001\\\\n😀"]'`,
      `JSON_OBJECT('list', JSON_ARRAY(1, 2, 'three'), 'a b', JSON_OBJECT('c', 'some text'), 'large', REPEAT('x', 300000), 'n', 70000)`,
      `'null'`,
    ];
    const insert = (table: string, from: number) =>
      `INSERT INTO ${table} VALUES ${documents.map((json, i) => `(${from + i}, '{}', ${json})`).join()}`;
    await mysql.sql(
      `CREATE TABLE docs (id int PRIMARY KEY, plain json, doc json); CREATE TABLE other LIKE docs; ${insert('docs', 0)}`,
    );
    const docs = await ingestions.start('docs');
    await ingestions.equalsSource(docs);
    const edit = (table: string) =>
      `UPDATE ${table} SET doc = JSON_REMOVE(JSON_REPLACE(doc, '$."a b".c', 'text', '$.list[last]', 3), '$.list[0]', '$.n')`;
    await mysql.sql(`${insert('other', 0)}; ${edit('other')}; ${insert('docs', 10)}; ${edit('docs')};
      SET binlog_transaction_compression = OFF; UPDATE docs SET doc = JSON_SET(doc, '$.list[0]', 7)`);
    await ingestions.equalsSource(docs);
    expect(await docs.state()).toMatchObject({ lastComparison: null, lastError: null });
    const [{ Log_name: file }] = (await mysql.sql('SHOW BINARY LOGS')).slice(-1);
    expect((await mysql.sql(`SHOW BINLOG EVENTS IN '${file}'`)).map((event) => event.Event_type)).toEqual(
      expect.arrayContaining(['Transaction_payload', 'Update_rows_partial']),
    );

    // With the columns' names in the log, an empty column needs no copy.
    await mysql.sql('ALTER TABLE docs ADD n int AFTER id; UPDATE docs SET n = 1 WHERE id = 3');
    await ingestions.equalsSource(docs);
    expect(await docs.state()).toMatchObject({ lastComparison: null, comparison: null });
  });
});

describe('MariaDB', () => {
  const mariaDb = new MariaDb();
  const ingestions = ingestingFrom(deployment, mariaDb);
  if (IS_LONG) databaseTests(ingestions);
  logTests(ingestions);

  it('refuses a table or a server whose log would mislead', async () => {
    await mariaDb.sql('CREATE TABLE versioned (id int PRIMARY KEY) WITH SYSTEM VERSIONING');
    expect(await ingestions.refuses('versioned')).toContain('system-versioned');
    await mariaDb.sql('CREATE TABLE twins (id int PRIMARY KEY, `a b` int, A_B int)');
    expect(await ingestions.refuses('twins')).toContain('the columns a b and A_B would have the same name');
    await mariaDb.sql('SET GLOBAL read_only = ON');
    expect(await ingestions.refuses('twins')).toContain('log_slave_updates');
  });
});

function logTests(ingestions: DatabaseIngesting): void {
  const { database } = ingestions;

  it('gives the same exact values from the copy and from the log', async () => {
    const uuid = '123e4567-e89b-12d3-a456-426614174000';
    const columns = [
      ['big', 'bigint', '-9223372036854775808', '-9223372036854775808n'],
      ['huge', 'bigint unsigned', '18446744073709551615', '18446744073709551615'],
      ['counted', 'int unsigned', '4294967295', 4294967295],
      ['padded', 'mediumint(8) zerofill', '42', 42],
      ['tiny', 'tinyint', '-128', -128],
      ['price', 'decimal(29,9)', '-12345678901234567890.000000089', '-12345678901234567890.000000089'],
      ['zoned', 'timestamp(6) NULL', "'2024-03-01 11:59:59.999999'", '2024-02-29T23:59:59.999999Z'],
      ['plain', 'datetime(6)', "'1969-12-31 00:00:00.000001'", '1969-12-31T00:00:00.000001Z'],
      ['never', 'date', "'0000-00-00'", null],
      ['span', 'time(3)', "'-100:00:00.5'", '-100:00:00.500'],
      ['built', 'year', '1999', 1999],
      ['small', 'float', '16777215', 16777215],
      ['wide', 'double', '0.1', 0.1],
      ['bits', 'bit(10)', "b'1000000001'", '513'],
      ['raw', 'binary(4)', "x'00ff'", 'AP8AAA=='],
      ['word', 'text', "'Grüße 😀'", 'Grüße 😀'],
      ['latin', 'varchar(9) CHARACTER SET latin1', "'é €'", 'é €'],
      ['state', "enum('new','paid')", "'paid'", 'paid'],
      ['marks', "set('a','b','c')", "'a,c'", 'a,c'],
      ['doc', 'json', `'{"a": 1}'`, '{"a": 1}'],
      ['minute', 'time', "'-00:01:00'", '-00:01:00'],
      ['instant', 'time(6)', "'-00:00:00.000001'", '-00:00:00.000001'],
      ['unbuilt', 'year', "'0000'", 0],
      ['awkward', "enum('a,b','it''s')", "'it''s'", "it's"],
      ...(database.label === 'mariadb' ? [['token', 'uuid', `'${uuid}'`, uuid]] : []),
    ];
    const insert = (id) =>
      `INSERT INTO typed VALUES (${id}, ${columns.map(([, , literal]) => literal).join()})`;
    const rowOf = (id) => ({ id, ...Object.fromEntries(columns.map(([name, , , value]) => [name, value])) });
    await database.sql(
      `SET sql_mode = ''; CREATE TABLE typed (id int PRIMARY KEY, ${columns.map(([name, type]) => `${name} ${type}`).join()}); ${insert(1)}`,
    );
    const typed = await ingestions.start('typed');
    await typed.holds([rowOf(1)]);
    await database.sql(`FLUSH BINARY LOGS; ${insert(2)}; SET sql_mode = DEFAULT`);
    await typed.holds([rowOf(1), rowOf(2)]);
    expect(await ingestions.compare(typed, 'reconcile')).toMatchObject({ rows: 2, ...NO_DIFFERENCE });
  });

  it.runIf(IS_LONG || database.label === 'mysql')(
    'follows cascades, XA transactions, changes without their rows, and a log that has gone',
    async () => {
      await database.sql(`CREATE TABLE shops (id int PRIMARY KEY, name text); INSERT INTO shops VALUES (1, 'a'), (2, 'b'), (3, 'c');
    CREATE TABLE sales (id int PRIMARY KEY, shop int, v int, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO sales VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)`);
      const sales = await ingestions.start('sales');
      await ingestions.equalsSource(sales);
      const xa = (sql: string, end: string) =>
        `XA START 'x'; ${sql}; XA END 'x'; XA PREPARE 'x'; XA ${end} 'x'`;
      await database.sql(
        `UPDATE shops SET name = 'x'; ${xa('DELETE FROM sales', 'ROLLBACK')}; UPDATE sales SET v = 0 WHERE id = 1`,
      );
      await ingestions.equalsSource(sales);
      expect(await sales.state()).toMatchObject({ lastComparison: null, comparison: null });
      for (const statement of [
        'DELETE FROM shops WHERE id = 1',
        'UPDATE shops SET id = 20 WHERE id = 2',
        xa('UPDATE sales SET v = 4', 'COMMIT'),
        "SET binlog_row_image = 'MINIMAL'; UPDATE sales SET v = 5; SET binlog_row_image = 'FULL'",
        "SET binlog_format = 'STATEMENT'; UPDATE sales SET v = 6; SET binlog_format = 'ROW'",
        "CREATE VIEW seen AS SELECT * FROM sales; SET binlog_format = 'STATEMENT'; UPDATE seen SET v = 7; SET binlog_format = 'ROW'",
        `CREATE TABLE tills (id int PRIMARY KEY); INSERT INTO tills VALUES (7), (8); UPDATE sales SET v = 8 WHERE id = 2;
        ALTER TABLE sales ADD CONSTRAINT till FOREIGN KEY (v) REFERENCES tills (id) ON DELETE CASCADE;
        DELETE FROM tills WHERE id = 8; ALTER TABLE sales DROP FOREIGN KEY till`,
      ]) {
        await database.sql(statement);
        await ingestions.equalsSource(sales, statement);
      }
      await sales.pause();
      await database.sql(
        `DELETE FROM sales WHERE id = 3; RESET ${database.label === 'mysql' ? 'BINARY LOGS AND GTIDS' : 'MASTER'}`,
      );
      await sales.change({ paused: false });
      await ingestions.equalsSource(sales);
      expect(await sales.state()).toMatchObject({ lastError: null });
    },
  );

  it('names the setting that the server lacks', async () => {
    await database.sql("CREATE TABLE plain (id int PRIMARY KEY); SET GLOBAL binlog_row_image = 'MINIMAL'");
    expect(await ingestions.refuses('plain')).toContain('it needs binlog_row_image=FULL');
    await database.sql("SET GLOBAL binlog_row_image = 'FULL'");
  });
}
