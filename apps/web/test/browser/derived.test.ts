import { join } from 'node:path';
import { expect, it } from 'vitest';
import { AWKWARD_NAME, browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { write } from '../../../../testing/writing.ts';

const service = Deployment.forThisFile();
const open = browserForThisFile(service);

it('makes a step and a projection of it, draws their lineage, and says where an answer came from', async () => {
  const path = join(service.root, 'sales');
  await write(path, [
    { id: 1, amount: 4 },
    { id: 2, amount: 5 },
  ]);
  await service.api.register({ name: 'sales', path });
  const page = await open('/pipelines', service.api.token);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const fill = async (fields) => {
    for (const [label, value] of Object.entries(fields))
      await page.getByRole('textbox', { name: label, exact: true }).fill(value);
  };
  await press('New step');
  await fill({
    Name: AWKWARD_NAME,
    SQL: 'FROM sales ORDER BY id LIMIT 5',
    'Path of its table': `${path}2`,
    Key: 'nothing',
  });
  await press('Create the step');
  await page.getByRole('alert').getByText('no column nothing').waitFor();
  await fill({ Key: 'id' });
  await press('Create the step');
  await page.getByText('Each refresh recomputes it in full. It has LIMIT.').waitFor();
  await page.getByText('This is its first build.').waitFor();

  const sql = `SELECT sum(amount) AS total FROM "${AWKWARD_NAME}"`;
  await page.getByRole('link', { name: 'Projections' }).click();
  await press('New projection');
  await fill({ Name: 'total', SQL: sql });
  await press('Create the projection');
  await page.getByText('This is its first build.').waitFor();
  const nodes = page.getByRole('group', { name: 'Lineage' }).getByRole('link');
  await nodes.nth(2).waitFor();
  expect(await nodes.locator('bdi').allTextContents()).toEqual(['sales', AWKWARD_NAME, 'total']);
  await expectAccessible(page);

  await page.getByRole('link', { name: 'Query it' }).click();
  await press('Run');
  await page.getByText('Answered from the projection total. It reflects the latest commit.').waitFor();
  await page.getByRole('cell', { name: '9', exact: true }).waitFor();
});
