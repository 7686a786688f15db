import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { expect, it } from 'vitest';
import { REPAIRABLE } from '../../../../testing/damage/repairable.ts';
import { age } from '../../../../testing/damage/steps.ts';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { copyOfDamagedTable } from '../../../../testing/tables.ts';

const service = Deployment.forThisFile();
const open = browserForThisFile(service);

it("leads from the fleet's finding through a previewed repair to a healthy table", async () => {
  const path = service.copyOf('v9_mor_backlog');
  age(path, 0);
  await REPAIRABLE['an empty clean plan'].make(path);
  const table = await service.api.register({
    path,
    lock: { provider: 'filesystem' },
    writer: { timezone: 'UTC', confirmed: true },
  });
  const page = await open('/', service.api.token);

  await page.getByRole('link', { name: 'See the repair' }).click();
  await page.getByText('80 of 100').waitFor();
  await page.getByRole('button', { name: 'Preview the repair' }).click();
  expect(await page.getByRole('table', { name: 'Plans' }).innerText()).toMatch(
    /Set aside \S+clean\.requested/,
  );
  await expectAccessible(page);
  await page.getByLabel('I have read what will be deleted').check();
  await page.getByRole('button', { name: 'Repair', exact: true }).click();
  await page.getByText('A copy of each removed file is in').waitFor();
  await expectAccessible(page);

  await page.goto(`${service.api.url}/tables/${table.id}?tab=doctor`);
  await page.getByRole('button', { name: 'Check now' }).click();
  await page.getByText('A full check only reads.').waitFor();
  await page.getByText('100 of 100').waitFor();
});

it.runIf(IS_LONG)('shows which duplicate rows a repair would remove, and removes them', async () => {
  const path = copyOfDamagedTable('doubled-keys', mkdtempSync(join(service.root, 'doubled-keys-')));
  const declared = { lock: { provider: 'filesystem' }, writer: { timezone: 'UTC' } };
  const table = await service.api.register({ path, ...declared });
  const page = await open(`/tables/${table.id}?tab=doctor`, service.api.token);
  const finding = page.getByRole('region', { name: 'Some record keys have more than one row.' });

  await page.getByRole('button', { name: 'Check now' }).click();
  await finding.getByText('167 rows for 157 keys').waitFor();
  await finding.getByRole('button', { name: 'Preview the repair' }).click();
  await finding.getByText(/Remove the row of "k035"/).waitFor();
  await page.getByLabel('I have read what will be deleted').check();
  await page.getByRole('button', { name: 'Repair', exact: true }).click();
  await page.getByText('Repaired duplicate-keys.', { exact: true }).waitFor();
});

it('shows a consumer whose writes a restore has undone as unable to continue', async () => {
  const path = service.copyOf('v9_mor_restored');
  const table = await service.api.register({ path, lock: { provider: 'none' } });
  const { time } = (await openTable(path)).timeline.instants.find(({ action }) => action === 'restore');
  const instant = instantTimeOf(wallTimeOf(time) - 1);
  await service.api.expecting(200, 'PUT', `/tables/${table.id}/consumers/billing`, { instant });
  const page = await open(`/tables/${table.id}?tab=consumers`, service.api.token);

  await page.getByText('Cannot continue').waitFor();
  expect(await page.getByRole('table', { name: 'Consumers' }).innerText()).toContain(`The restore ${time}`);
});
