import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { AWKWARD_NAME, browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';

const service = Deployment.forThisFile();
const open = browserForThisFile(service);
let table;

beforeAll(async () => {
  const path = service.copyOf('v9_mor_backlog');
  table = await service.api.register({ path, name: 'trips', lock: NO_LOCK, writer: { timezone: 'UTC' } });
});

it('completes, runs, charts, exports and recalls a query', async () => {
  const page = await open('/sql', service.api.token);
  const editor = page.getByRole('textbox', { name: 'SQL' });
  await editor.pressSequentially('FROM tri');
  await page.getByRole('option', { name: /trips/ }).click();
  await editor.pressSequentially(' SELECT regi');
  await page.getByRole('option', { name: /region/ }).waitFor();
  await page.getByRole('option', { name: /region/ }).click();
  await page.keyboard.insertText(
    `, '=1+1' AS formula, '${AWKWARD_NAME}' AS name, count(*) AS n GROUP BY ALL ORDER BY 1`,
  );
  await editor.press('Control+Enter');

  await page.getByText(/files read/).waitFor();
  expect(await page.getByRole('table', { name: 'Result' }).innerText()).toContain(AWKWARD_NAME);
  await expectAccessible(page);
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'CSV' }).click(),
  ]);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(
    /^\uFEFFregion,formula,name,n\r\n[^,]+,'=1\+1,/,
  );
  await page.getByLabel('Show the result as').selectOption('chart');
  await page.locator('.recharts-bar-rectangle').first().waitFor();

  await editor.fill('FROM trips SELECT nothing');
  await page.getByRole('button', { name: 'Run', exact: true }).click();
  await page
    .getByRole('alert')
    .getByText(/nothing/)
    .waitFor();
  await page
    .getByRole('table', { name: 'Your queries' })
    .getByRole('button', { name: /formula/ })
    .click();
  await expect.poll(() => editor.innerText()).toContain('formula');
});

it("shows a table's rows and changes, masks them, and checks them", async () => {
  const page = await open(`/tables/${table.id}?tab=rows`, service.api.token, {
    viewport: { width: 1280, height: 1000 },
  });
  await page.getByRole('table', { name: 'Rows' }).waitFor();
  await page.getByRole('button', { name: 'Edit the masks' }).click();
  await page.getByRole('button', { name: 'Add a mask' }).click();
  await page.getByLabel('Masked column').fill('id');
  await page.getByLabel('Mask', { exact: true }).selectOption('partial');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText('id (partial)').waitFor();
  const viewer = await open(
    `/tables/${table.id}?tab=rows`,
    (await service.api.issue('viewer', 'viewer')).token,
  );
  await viewer.getByRole('table', { name: 'Rows' }).getByText('****').first().waitFor();
  await expectAccessible(viewer);

  await page.getByRole('link', { name: 'Changes' }).click();
  await page.getByRole('table', { name: 'Changes' }).waitFor();
  await expectAccessible(page);

  await page.getByRole('link', { name: 'Quality' }).click();
  await page.getByRole('button', { name: 'New check' }).click();
  await page.getByLabel('Name').fill('recent');
  await page.getByLabel('Rule').selectOption('range');
  await page.getByLabel('Column').fill('ts');
  await page.getByLabel('At most').fill('0');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText(/rows with ts out of range/).waitFor();
  await page.getByRole('button', { name: 'History' }).click();
  await page.getByRole('table', { name: 'Runs' }).getByText('by commit').waitFor();
  await expectAccessible(page);
});

it('takes, measures, exports and schedules snapshots', async () => {
  const page = await open('/snapshots', service.api.token);
  await page.getByRole('button', { name: 'Take a snapshot' }).click();
  await page.getByLabel('Name').fill(AWKWARD_NAME);
  await page.getByLabel('Table').fill('trips');
  await page.getByLabel('Event time column').fill('ts');
  await page.getByLabel('Boundary').fill('2500');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Take the snapshot' }).click();
  await page.getByRole('button', { name: 'Details' }).click();
  await page.getByText('Yes', { exact: true }).waitFor();
  await page.getByLabel('Folder').fill(mkdtempSync(join(service.root, 'export-')));
  await page.getByRole('button', { name: 'Export', exact: true }).click();
  await page.getByRole('table', { name: 'Exports' }).getByText('succeeded').waitFor();
  await expectAccessible(page);
  await page.keyboard.press('Escape');

  await page.getByRole('button', { name: 'New schedule' }).click();
  await page.getByLabel('Name').fill('trips_daily');
  await page.getByLabel('Table').fill('trips');
  await page.getByLabel('Event time column').fill('ts');
  await page.getByLabel('Its unit').selectOption('seconds');
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText('on time').waitFor();
  await expectAccessible(page);
});

it('makes a view, whose reader is shown only the console', async () => {
  const page = await open('/views', service.api.token);
  await page.getByRole('button', { name: 'New view' }).click();
  await page.getByLabel('Name').fill('late_trips');
  await page.getByLabel('Table').fill('trips');
  await page.getByLabel('Row filter').fill('ts > 1');
  await page.getByLabel('Columns').fill('region, ts');
  await page.getByLabel('Granted to').fill('analysts');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText('2 columns').waitFor();
  await expectAccessible(page);

  const reader = await open('/', (await service.api.issue('analysts', 'reader')).token);
  await reader.getByRole('button', { name: /late_trips/ }).click();
  await reader.getByRole('button', { name: 'Run', exact: true }).click();

  await reader.getByRole('table', { name: 'Result' }).waitFor();
  expect(await reader.getByRole('table', { name: 'Result' }).locator('th').allInnerTexts()).toEqual([
    'region',
    'ts',
  ]);
  expect(await reader.getByRole('navigation', { name: 'Main' }).innerText()).toMatch(/^\s*SQL\s+API\s*$/);
});
