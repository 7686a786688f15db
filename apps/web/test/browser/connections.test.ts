import { dirname } from 'node:path';
import { expect, it } from 'vitest';
import { browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { freePort } from '../../../../testing/service/free-port.ts';

const service = Deployment.forThisFile();
const open = browserForThisFile(service);

it("saves a prefix's key, never shows it, and keeps it through an edit", async () => {
  const page = await open('/admin?tab=storages', service.api.token);

  await page.getByRole('button', { name: 'Add a storage' }).click();
  await page.getByLabel('Name').fill('finance');
  await page.getByLabel('Prefix').fill('s3a://lake/finance/');
  await page.getByLabel('Access key ID').fill('finance-key');
  await page.getByLabel('Secret access key').fill('hippopotamus');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('button', { name: 'Edit' }).click();
  await page.getByLabel('Requester pays').check();
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText('requesterPays: true').waitFor();

  expect(await page.content()).not.toContain('hippopotamus');
  expect(await service.api.get('/storages/finance')).toMatchObject({
    prefix: 's3://lake/finance',
    settings: { accessKeyId: 'finance-key', requesterPays: true },
    secrets: ['secretAccessKey'],
  });
});

it('registers a table in a metastore, and shows why its sync fails', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_mor_backlog') });
  const server = `127.0.0.1:${await freePort()}`;
  const page = await open('/admin?tab=metastores', service.api.token);

  await page.getByRole('button', { name: 'Add a metastore' }).click();
  await page.getByLabel('Name').fill('hive');
  await page.getByLabel('URIs').fill(`thrift://${server}`);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('table', { name: 'Metastores' }).getByText(server).waitFor();

  await page.goto(`${service.api.url}/tables/${table.id}?tab=settings`);
  await page.getByRole('button', { name: 'Register in a metastore…' }).click();
  await page.getByLabel('Database in the metastore').fill('Sales');
  await page.getByLabel('Name in the metastore').fill('trips');
  await page.getByRole('button', { name: 'Register', exact: true }).click();
  await page.getByText('Sync is failing').waitFor();

  const shown = await page.getByRole('region', { name: 'Catalog' }).innerText();
  expect(shown).toContain('sales.trips in hive');
  expect(shown).toContain(server);
  await expectAccessible(page);
});

it('previews a discovery that has no name yet, and asks for one to save it', async () => {
  const page = await open('/add?tab=discoveries', service.api.token);
  await page.getByRole('button', { name: 'New discovery' }).click();
  await page.getByRole('textbox', { name: 'Root' }).fill(dirname(service.copyOf('v6_mor_no_mdt')));
  await page.getByRole('button', { name: 'Preview' }).click();
  await page.getByRole('heading', { name: '1 table found, 1 to add' }).waitFor();

  await page.getByLabel('Name').fill('warehouse');
  await page.getByRole('button', { name: 'Save and scan' }).click();

  await page.getByText('1 found, 1 added').waitFor();
  expect(await service.api.all('/discoveries')).toMatchObject([{ name: 'warehouse' }]);
});

it("ends an export's form with its button, below the metastore's fields", async () => {
  const { api } = service;
  await api.expecting(200, 'PUT', '/metastores/hive', {
    kind: 'hive',
    uris: `thrift://127.0.0.1:${await freePort()}`,
  });
  const { name } = await api.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK });
  await api.expecting(201, 'POST', '/snapshots', { name: 'frozen', table: name });
  const page = await open('/snapshots', api.token);
  await page.getByRole('button', { name: 'Details' }).click();
  await page.getByLabel('Format').selectOption('hudi');
  await page.getByRole('combobox', { name: 'Metastore' }).selectOption('hive');

  const field = await page.getByLabel('Name in the metastore').boundingBox();
  const button = await page.getByRole('button', { name: 'Export', exact: true }).boundingBox();
  expect(button.y).toBeGreaterThan(field.y + field.height);
});
