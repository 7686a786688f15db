import { afterAll, beforeAll, expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { databaseTests } from '../../../testing/sources/database-tests.ts';
import { MariaDb } from '../../../testing/sources/databases.ts';
import { Ingesting } from '../../../testing/sources/ingesting.ts';

const mariaDb = new MariaDb();
beforeAll(() => mariaDb.start());
afterAll(() => mariaDb.stop());
const deployment = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });
const ingest = (table) => Ingesting.start(deployment, table, { ...mariaDb.connection, table });

databaseTests(deployment, mariaDb);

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
    ['token', 'uuid', `'${uuid}'`, uuid],
  ];
  const insert = (id) =>
    `INSERT INTO typed VALUES (${id}, ${columns.map(([, , literal]) => literal).join()})`;
  const rowOf = (id) => ({ id, ...Object.fromEntries(columns.map(([name, , , value]) => [name, value])) });
  await mariaDb.sql(
    `CREATE TABLE typed (id int PRIMARY KEY, ${columns.map(([name, type]) => `${name} ${type}`).join()}); ${insert(1)}`,
  );
  const typed = await ingest('typed');
  await typed.holds([rowOf(1)]);
  await mariaDb.sql(`FLUSH BINARY LOGS; ${insert(2)}`);
  await typed.holds([rowOf(1), rowOf(2)]);
  await typed.remove();
});

it('names the setting that the server lacks', async () => {
  await mariaDb.sql("CREATE TABLE plain (id int PRIMARY KEY); SET GLOBAL binlog_row_metadata = 'NO_LOG'");
  const body = {
    name: 'plain',
    source: { ...mariaDb.connection, table: 'plain' },
    target: { path: `${deployment.root}/plain` },
  };
  expect((await deployment.api.expecting(422, 'POST', '/ingestions', body)).detail).toContain(
    'it needs binlog_row_metadata=FULL',
  );
});
