import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { relative } from 'node:path';
import type { Pool } from '@laketender/contracts/pools';
import type { Profile } from '@laketender/contracts/profiles';
import type { Table } from '@laketender/contracts/tables';
import { expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { AWKWARD_NAME, browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_OUTBOUND_HOSTS: '127.0.0.1' });
const open = browserForThisFile(service);

const profileNamed = (name: string) => service.api.expecting<Profile>(200, 'GET', `/profiles/${name}`);

it('compares two profiles, makes one from a copy, refuses bad values, and reverts a change', async () => {
  const page = await open('/profiles', service.api.token);
  const press = (name: string) => page.getByRole('button', { name, exact: true }).click();
  expect(await page.getByRole('row', { name: 'Compaction: Delta commits' }).innerText()).toMatch(
    /3\s+set by olap\s+20\s+set by etl/,
  );
  await expectAccessible(page);

  await page.getByRole('link', { name: 'etl', exact: true }).click();
  await page.getByRole('link', { name: 'Make a copy' }).click();
  await page.getByLabel('Name').fill('olap');
  await page.getByText('The name olap is taken.').waitFor();
  await page.getByLabel('Name').fill('night');
  const size = page.getByRole('textbox', { name: 'Clustering: Target file size' });
  await size.fill('large');
  await page.getByText('This must be a number.').waitFor();
  expect(await page.getByRole('button', { name: 'Preview the change' }).isDisabled()).toBe(true);
  await press('Add a window');
  await press('sun');
  await expectAccessible(page);
  await size.fill('256');
  await press('Preview the change');
  await press('Save the profile');
  await page.getByRole('heading', { level: 1, name: 'night' }).waitFor();
  const { settings } = await profileNamed('night');
  expect(settings).toMatchObject({
    compaction: { deltaCommits: 20 },
    clustering: { targetFileBytes: 256 * 2 ** 20 },
    scheduling: {
      windows: [{ from: '22:00', to: '06:00', days: ['mon', 'tue', 'wed', 'thu', 'fri', 'sat'] }],
    },
  });

  await press('Reset Compaction: Delta commits');
  await page.getByLabel('Partition expiry: Older than').fill('30');
  await press('Preview the change');
  await page.getByText('over 30 days ago will be dropped').waitFor();
  await press('Save the profile');
  await page.getByRole('table', { name: 'Versions' }).getByText('20 → inherited').waitFor();
  await press('Revert to version 1');
  await press('Revert');
  await page.getByRole('button', { name: 'Revert to version 2' }).waitFor();
  expect((await profileNamed('night')).settings).toEqual(settings);
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await page.getByRole('textbox', { name: 'Compaction: Delta commits' }).inputValue()).toBe('20');
});

it.runIf(IS_LONG)('does not save over a change that someone else made to a profile meanwhile', async () => {
  await service.api.expecting(200, 'PUT', '/profiles/shared', { settings: {} });
  const page = await open('/profiles/shared', service.api.token);
  await page.getByLabel('Description').fill('Mine');
  await service.api.expecting(200, 'PUT', '/profiles/shared', { description: 'Theirs', settings: {} });
  await page.getByRole('button', { name: 'Preview the change' }).click();
  await page.getByRole('button', { name: 'Save the profile' }).click();
  expect(await page.getByRole('alert').innerText()).toContain('Someone else has changed');
  expect((await profileNamed('shared')).description).toBe('Theirs');
});

it.runIf(IS_LONG)(
  'previews a discovery with its rules, and then adds the tables that it showed',
  async () => {
    const [wanted, unwanted] = [service.copyOf('v9_mor_backlog'), service.copyOf('v6_mor_no_mdt')];
    const page = await open('/add?tab=discoveries', service.api.token);
    await page.getByRole('button', { name: 'New discovery' }).click();
    await page.getByRole('textbox', { name: 'Root' }).fill(service.root);
    await page.getByRole('button', { name: 'Add a rule' }).click();
    await page.getByLabel('Tags').fill('found, gold');
    await page.getByRole('button', { name: 'Add a rule' }).click();
    const second = page.getByRole('group', { name: 'Rule 2' });
    await second.getByLabel('Pattern').fill(relative(service.root, unwanted));
    await second.getByLabel('Leave these tables out').check();
    await page.getByRole('button', { name: 'Preview' }).click();
    await page.getByRole('heading', { name: '2 tables found, 1 to add' }).waitFor();
    await expectAccessible(page);
    await page.getByLabel('Name').fill('warehouse');
    await page.getByRole('button', { name: 'Save and scan' }).click();
    await page.getByText('2 found, 1 added, 1 excluded').waitFor();
    await expectAccessible(page);
    expect(await service.api.all<Table>('/tables')).toMatchObject([
      { path: wanted, tags: ['found', 'gold'] },
    ]);
  },
);

it.runIf(IS_LONG)('drains a worker, says that its pool then takes no jobs, and takes that back', async () => {
  const page = await open('/pools', service.api.token);
  await page.getByRole('button', { name: 'Drain…' }).click();
  expect(await page.getByRole('dialog').innerText()).toContain('No other worker');
  await page.getByRole('button', { name: 'Drain the worker' }).click();
  await page.getByText('Every worker is draining').waitFor();
  expect(await service.api.all<Pool>('/pools')).toMatchObject([{ workers: [{ draining: true }] }]);
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Take jobs again' }).click();
  await page.getByText('takes jobs', { exact: true }).waitFor();
});

it('issues a token that works until it is revoked, and finds both in the audit log', async () => {
  const page = await open('/admin', service.api.token);
  await page.getByRole('heading', { name: 'No open alerts' }).waitFor();
  await expectAccessible(page);
  await page.getByRole('link', { name: 'Tokens' }).click();
  await page.getByRole('button', { name: 'Issue a token' }).click();
  await page.getByRole('textbox', { name: 'Name' }).fill(AWKWARD_NAME);
  await expectAccessible(page);
  await page.keyboard.press('Enter');
  const token = await page.getByRole('dialog').locator('pre').innerText();
  const me = () => fetch(`${service.api.url}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } });
  expect(await (await me()).json()).toMatchObject({ name: AWKWARD_NAME, role: 'viewer' });
  await page.getByRole('button', { name: 'Done' }).click();
  await expectAccessible(page);
  await page.getByRole('row', { name: AWKWARD_NAME }).getByRole('button', { name: 'Revoke…' }).click();
  await page.getByRole('button', { name: 'Revoke the token' }).click();
  await page.getByRole('heading', { name: 'No token has been issued' }).waitFor();
  expect((await me()).status).toBe(401);

  await page.getByRole('link', { name: 'Audit log' }).click();
  await page.getByLabel('Part of an action').fill('/tokens');
  await page.keyboard.press('Enter');
  await expect
    .poll(() => page.locator('tbody code').allInnerTexts())
    .toEqual(['DELETE /tokens/{id}', 'POST /tokens']);
  await expectAccessible(page);
});

it('adds a webhook, and shows the delivery of a test', async () => {
  const receiver = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
  onTestFinished(() => void receiver.close());
  await once(receiver, 'listening');
  const page = await open('/admin?tab=webhooks', service.api.token);
  await page.getByRole('button', { name: 'Add a webhook' }).click();
  await page.getByLabel('Name').fill('on-call');
  await page.getByLabel('URL').fill(`http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`);
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('button', { name: 'Done' }).click();
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Deliveries' }).click();
  await page.getByRole('button', { name: 'Send a test' }).click();
  await page.getByRole('table', { name: 'Deliveries' }).getByText('delivered').waitFor();
  await expectAccessible(page);
});

it('applies a configuration only after a dry run that names what it deletes, and exports the outcome', async () => {
  await service.api.expecting(200, 'PUT', '/profiles/obsolete', { settings: {} });
  const page = await open('/admin?tab=configuration', service.api.token);
  const showDryRun = () => page.getByRole('button', { name: 'Show the dry run' }).click();
  await page.getByLabel('YAML document').fill('profiles: [');
  await showDryRun();
  expect(await page.getByRole('alert').innerText()).toContain('not YAML');
  await page.getByLabel('YAML document').fill('profiles:\n  weekly:\n    settings: {}');
  await page.getByLabel('Also delete').check();
  await showDryRun();
  await page.getByRole('table', { name: 'Changes' }).waitFor();
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Apply…' }).click();
  await page.getByRole('table', { name: 'Deletions' }).getByText('obsolete').waitFor();
  expect((await profileNamed('obsolete')).version).toBe(1);
  await page.getByRole('button', { name: 'Apply the document' }).click();
  await page.getByText(/Made \d+ changes/).waitFor();

  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Export' }).click(),
  ]);
  const yaml = readFileSync(await download.path(), 'utf8');
  expect(yaml).toContain('weekly:');
  expect(yaml).not.toContain('obsolete:');
});

it('changes the selected tables together, and no other', async () => {
  const names = ['bulk-a', 'bulk-b', 'bulk-c'];
  for (const name of names) await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), name });
  const page = await open('/', service.api.token);
  for (const name of ['bulk-a', 'bulk-c']) await page.getByLabel(`Select ${name}`).check();
  await page.getByRole('group', { name: 'Change the selected tables' }).getByText('Add tag').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Tag').fill('chosen');
  await expectAccessible(page);
  await dialog.getByRole('button', { name: 'Add tag' }).click();
  await dialog.waitFor({ state: 'detached' });
  const tagged = await service.api.all<Table>('/tables?tag=chosen&sort=name');
  expect(tagged.map(({ name }) => name)).toEqual(['bulk-a', 'bulk-c']);
});

it.runIf(IS_LONG)('fits each page on a narrow screen', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_mor_backlog'), lock: NO_LOCK });
  const job = await service.api.run(table, { service: 'compaction' });
  const width = 390;
  const page = await open(`/tables/${table.id}`, service.api.token, { viewport: { width, height: 800 } });
  const views = page.getByRole('navigation', { name: 'Views of the table' });
  await views.waitFor();
  const ofTable = await Promise.all(
    (await views.getByRole('link').all()).map((link) => link.getAttribute('href')),
  );
  const others = ['/', '/jobs', `/jobs/${job.id}`, '/pools', '/profiles', '/profiles/olap', '/add', '/admin'];
  for (const path of [...ofTable, `/tables/${table.id}/run`, ...others]) {
    await page.goto(service.api.url + path);
    await page.getByRole('heading', { level: 1 }).waitFor();
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    expect.soft(await page.evaluate('document.documentElement.scrollWidth'), path).toBeLessThanOrEqual(width);
  }
});

it("issues a token for a team, which sees only that team's tables, and signs out in every tab", async () => {
  for (const owner of ['blue', 'red'])
    await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), name: `${owner}_trips`, owner });
  const admin = await open('/admin?tab=tokens', service.api.token);
  await admin.getByRole('button', { name: 'Issue a token' }).click();
  await admin.getByLabel('Name').fill('blue-team');
  await admin.getByLabel('Teams').fill('blue');
  await admin.getByRole('button', { name: 'Issue', exact: true }).click();
  const token = await admin.getByText(/^lt_/).innerText();

  const page = await open('/', token);
  await page.getByRole('link', { name: 'blue_trips' }).first().waitFor();
  expect(await page.getByText('red_trips').count()).toBe(0);
  const [second] = await Promise.all([page.waitForEvent('popup'), page.evaluate('void open("/jobs")')]);
  await second.getByRole('button', { name: 'Sign out' }).click();
  await page.getByRole('button', { name: 'Sign in', exact: true }).waitFor();
});
