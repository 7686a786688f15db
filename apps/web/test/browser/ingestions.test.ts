import { afterAll, beforeAll, expect, it } from 'vitest';
import { AWKWARD_NAME, browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { Postgres } from '../../../../testing/sources/databases.ts';

const postgres = new Postgres();
beforeAll(() => postgres.start());
afterAll(() => postgres.stop());
const service = Deployment.forThisFile();
const open = browserForThisFile(service);

it("turns a database's table into a Hudi table with one form, and corrects a dead letter", async () => {
  await postgres.sql(`CREATE TABLE keyless (n int); CREATE TABLE visits (id int PRIMARY KEY, day date, who text);
    INSERT INTO visits VALUES (1, '2024-01-01', 'a'), (2, '0044-03-15 BC', '${AWKWARD_NAME}')`);
  const page = await open('/ingestions', service.api.token);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  await press('New ingestion');
  await expectAccessible(page);
  await page.getByLabel('Source', { exact: true }).selectOption('postgres');
  const { host, port, database, user, password } = postgres.connection;
  for (const [label, value] of Object.entries({
    Host: host,
    Port: port,
    Database: database,
    User: user,
    Password: 'wrong',
  }))
    await page.getByLabel(label, { exact: true }).fill(String(value));
  await press('List its tables');
  await page
    .getByRole('alert')
    .getByText(/password authentication failed/)
    .waitFor();
  await page.getByLabel('Password').fill(password);
  await press('List its tables');
  await page.getByLabel('public.visits').check();
  expect(await page.getByLabel('public.keyless').isDisabled()).toBe(true);
  await page.getByLabel('Folder', { exact: true }).fill(service.root);
  await press('Start ingesting');

  await page.getByText('1 dead letter').waitFor();
  await page.getByRole('link', { name: 'visits' }).first().click();
  await page.getByRole('table', { name: 'Dead letters' }).getByText(AWKWARD_NAME).waitFor();
  await expectAccessible(page);
  await press('Settings…');
  await page.getByLabel('Commit every (seconds)').fill('1');
  await press('Save');
  await press('Replay…');
  const record = page.getByRole('textbox', { name: 'Record' });
  await record.fill((await record.inputValue()).replace('0044-03-15 BC', '9999-12-31'));
  await press('Replay');
  await page.getByText('No record has been rejected.').waitFor();
  await eventually(async () =>
    expect((await service.api.query('SELECT day FROM visits ORDER BY id')).rows).toEqual([
      ['2024-01-01'],
      ['9999-12-31'],
    ]),
  );

  await press('Copy again…');
  await expectAccessible(page);
  await press('Copy again');
  await page.getByText(/The last copy ended .* 2 rows compared, 0 written, 0 deleted/).waitFor();

  await press('Settings…');
  const source = page.getByRole('textbox', { name: 'Source' });
  await source.fill(JSON.stringify({ ...JSON.parse(await source.inputValue()), tls: undefined }));
  await press('Save');
  await page.getByText('The field tls of a source can be changed, but not removed.').waitFor();
  await press('Cancel');

  await press('Pause');
  await page.getByText('paused', { exact: true }).waitFor();
  await press('Delete…');
  await press('Delete the ingestion');
  await page.getByText('There are no ingestions').waitFor();
});

it("asks for a registry, or for the id of a topic's one Avro schema", async () => {
  const page = await open('/ingestions', service.api.token);
  const closed = `127.0.0.1:${await freePort()}`;
  await page.getByRole('button', { name: 'New ingestion', exact: true }).click();
  await page.getByLabel('Format').selectOption('avro');
  await page.getByLabel('Each message is').selectOption('debezium');
  await page.getByLabel('serializer wrote the messages').check();
  await page.getByLabel('Schema id').waitFor();
  await page.getByLabel('Schemas come from').selectOption('registry');
  const fields = {
    Brokers: closed,
    Topic: 'orders',
    'Source table': 'sales.orders',
    'Registry URL': `http://${closed}`,
    'Registry user': 'reader',
    Path: `${service.root}/orders`,
    Key: 'id',
  };
  for (const [label, value] of Object.entries(fields))
    await page.getByLabel(label, { exact: true }).fill(value);
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Start ingesting' }).click();
  await eventually(async () =>
    expect(await service.api.all('/ingestions')).toContainEqual(
      expect.objectContaining({
        source: expect.objectContaining({
          table: 'sales.orders',
          registry: { url: `http://${closed}`, username: 'reader' },
        }),
      }),
    ),
  );
});
