import type { IssuedToken } from '@laketender/contracts/tokens';
import { expect, it, onTestFinished } from 'vitest';
import { IS_LONG, sampleOf } from '../../../../testing/proof/form.ts';
import { AWKWARD_NAME, browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { busyTable } from '../../../../testing/service/busy-table.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { caseOf } from '../../../../testing/tables.ts';

const service = Deployment.forThisFile();
const open = browserForThisFile(service);

it('turns down a wrong token, signs in with the right one, and signs out', async () => {
  const page = await open('/', 'wrong');
  expect(await page.getByRole('alert').innerText()).toContain('unknown');
  await expectAccessible(page);
  await page.getByLabel('Token').fill(service.api.token!);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'No tables yet' }).waitFor();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.reload();
  await page.getByRole('heading', { name: 'Sign in to Laketender' }).waitFor();
});

it('goes from the sign-in link through adding a table and changing its profile to the receipt of its job', async () => {
  const page = await open('/', service.api.token, { timezoneId: 'Asia/Kolkata' });
  await page.getByRole('link', { name: 'Add a table' }).click();
  expect(page.url()).not.toContain('token');

  await page.getByLabel('Path').fill('/');
  await page.getByLabel('Name').fill(AWKWARD_NAME);
  await page.getByLabel("Writers' lock").selectOption('filesystem');
  await page.getByLabel("Writers' engine").selectOption('Spark streaming');
  await page.getByRole('button', { name: 'Add the table' }).click();
  expect(await page.getByRole('alert').innerText()).toContain('LAKETENDER_TABLE_ROOTS');
  await expectAccessible(page);
  await page.getByLabel('Path').fill(service.copyOf('v9_mor_backlog'));
  await page.getByRole('button', { name: 'Add the table' }).click();

  const settings = await page
    .getByRole('region', { name: 'Settings for the writers' })
    .locator('pre')
    .innerText();
  expect(settings).toContain('FileSystemBasedLockProvider');
  expect(settings).toContain('streaming.checkpoint.identifier');
  const check = async (text: string) => {
    await page.getByLabel("The writer's settings").fill(text);
    await page.getByRole('button', { name: 'Check the settings' }).click();
  };
  await check('hoodie.compact.inline=true');
  await page.getByText('can harm each other').waitFor();
  await expectAccessible(page);
  await check(settings);
  await page.getByText('this writer can run beside Laketender').waitFor();

  await page.getByRole('link', { name: 'Open the table' }).click();
  await page.getByRole('heading', { name: AWKWARD_NAME, exact: true }).waitFor();
  await page.getByRole('link', { name: 'Settings', exact: true }).click();
  await page.getByRole('combobox', { name: 'Profile' }).selectOption('etl');
  await page.getByText('Every setting, and where it comes from').click();
  await page.getByLabel('Compaction: Delta commits').fill('1');
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Preview the change' }).click();
  const review = page.getByRole('dialog');
  await review.getByRole('row', { name: /Compaction.*off → due/ }).waitFor();
  expect(await review.innerText()).toContain('Cleaning will delete replaced files');
  await expectAccessible(page);
  await review.getByRole('button', { name: 'Save the change' }).click();
  await page.getByRole('table', { name: 'Versions' }).getByText('observe → etl').waitFor();

  await page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name: 'Jobs' }).click();
  await page.getByLabel('Filter by service').selectOption('compaction');
  const job = page.getByRole('row').filter({ hasText: 'Compaction, by' });
  await job.getByText('succeeded').waitFor();
  expect(page.url()).toContain('service=compaction');
  await expectAccessible(page);
  await job.getByRole('link', { name: AWKWARD_NAME }).click();
  await page.reload();
  const receipt = await page.getByRole('region', { name: 'Receipt' }).innerText();
  expect(receipt).toMatch(new RegExp(`Rows verified\\s+${caseOf('v9_mor_backlog').rows}\\s`));
  expect(receipt).toMatch(/Before\s+[\d.]+ [KM]iB\s+After\s+[\d.]+ [KM]iB/);
  await page.getByRole('region', { name: 'Course of the job' }).getByText('Attempt 1').waitFor();
  expect(await page.locator('time').first().innerText()).toContain('GMT+5:30');
  expect(await page.locator('main img').count()).toBe(0);
  await expectAccessible(page);
});

it('shows the fleet and each view of a table accessibly, with its name as text', async () => {
  const name = `${AWKWARD_NAME} 2`;
  const path = service.copyOf('v9_mor_backlog');
  await service.api.register({ path, name, tags: [AWKWARD_NAME], owner: AWKWARD_NAME });
  const page = await open('/', service.api.token);
  const link = page.getByRole('table', { name: 'Tables' }).getByRole('link', { name, exact: true });
  await link.waitFor();
  await expectAccessible(page);
  await link.click();
  const views = page.getByRole('navigation', { name: 'Views of the table' });
  await views.waitFor();
  for (const view of sampleOf(await views.getByRole('link').allInnerTexts(), 2, 'views')) {
    await views.getByRole('link', { name: view }).click();
    await views.locator('[aria-current=page]', { hasText: view }).waitFor();
    await expectAccessible(page);
    expect(await page.locator('main img').count()).toBe(0);
  }
  await views.getByRole('link', { name: 'Timeline' }).click();
  await page.getByRole('table', { name: 'Timeline' }).getByRole('button').first().click();
  await page.getByRole('dialog').waitFor();
  await expectAccessible(page);
});

it.runIf(IS_LONG)('runs no service until the lock is declared, and then compacts on request', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_mor_backlog') });
  const page = await open(`/tables/${table.id}/run`, service.api.token);
  expect(await page.getByRole('button', { name: 'Show the dry run' }).isDisabled()).toBe(true);
  await page.getByRole('link', { name: 'Open the settings' }).click();
  await page.getByLabel("Writers' lock").selectOption('filesystem');
  await page.getByRole('button', { name: 'Save', exact: true }).click();
  await page.getByText('Saved.').waitFor();
  await page.getByRole('link', { name: 'Run a service' }).click();
  await page.getByRole('button', { name: 'Show the dry run' }).click();
  const compact = page.getByRole('button', { name: 'Compact', exact: true });
  await compact.waitFor();
  await expectAccessible(page);
  await compact.click();
  await page.getByRole('link', { name: 'Open the table' }).click();
  await page
    .getByRole('table', { name: 'Timeline' })
    .getByRole('row', { name: /Compaction.*Laketender/ })
    .waitFor();
  await page.getByRole('link', { name: 'See the receipt' }).waitFor();
});

it.runIf(IS_LONG)('follows a running job to its end without a reload', async () => {
  const { table, release } = await busyTable(service);
  const page = await open(`/jobs?table=${table.id}`, service.api.token);
  const row = page.getByRole('row', { name: table.name });
  expect(await row.innerText()).toContain('Waiting for the lock');
  release();
  await row.getByText('succeeded').waitFor();
});

it('shows the log of a running job, cancels it, and runs it again', async () => {
  const { job, release } = await busyTable(service);
  const page = await open(`/jobs/${job.id}`, service.api.token);
  await page.getByRole('log').getByText('Waiting for the lock').waitFor();
  await page.getByRole('button', { name: 'Cancel the job' }).click();
  await page.getByRole('log').getByText('Cancelled by admin').waitFor();
  await page.getByRole('button', { name: 'Cancel the job' }).waitFor({ state: 'detached' });

  release();
  await page.getByRole('button', { name: 'Retry…' }).click();
  await page.getByRole('button', { name: 'Retry the job' }).click();
  await page.getByRole('region', { name: 'Receipt' }).waitFor();
  expect(await page.getByRole('main').innerText()).toContain(`A retry of job ${job.id}`);
});

it('clusters with the settings given, shows what a filter skips, and says what a restore deletes before it does', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_cow_small_files'), lock: NO_LOCK });
  const page = await open(`/tables/${table.id}/run?service=clustering`, service.api.token);
  const showDryRun = () => page.getByRole('button', { name: 'Show the dry run' }).click();
  await page.getByLabel('Layout').selectOption('zorder');
  await showDryRun();
  expect(await page.getByRole('alert').innerText()).toContain('needs the columns');
  await page.getByLabel('Sort by').fill('fare, ts');
  await showDryRun();
  await page.getByRole('button', { name: 'Cluster', exact: true }).click();
  expect(await page.getByRole('group', { name: 'What a filter on ts skips' }).innerText()).toMatch(
    /Before\s+\d+%\s+After\s+\d+%/,
  );

  await page.getByRole('link', { name: 'Open the table' }).click();
  await page.getByRole('link', { name: 'Savepoints' }).click();
  await page.getByRole('link', { name: 'Restore…' }).click();
  await showDryRun();
  await page.getByText('This deletes the 3 instants after the savepoint').waitFor();
  const restore = page.getByRole('button', { name: 'Restore', exact: true });
  expect(await restore.isDisabled()).toBe(true);
  await page.getByLabel('I have read what will be deleted').check();
  await restore.click();
  const undone = page
    .getByRole('region', { name: 'Receipt' })
    .getByRole('table', { name: 'Undone instants' });
  await undone.getByText('replacecommit').waitFor();
});

it.runIf(IS_LONG)(
  'lists the files that a clean would delete, and takes the confirmation back when a setting changes',
  async () => {
    const table = await service.api.register({ path: service.copyOf('v9_mor_replaced'), lock: NO_LOCK });
    const page = await open(`/tables/${table.id}/run?service=cleaning`, service.api.token);
    await page.getByLabel('Commits to keep').fill('1');
    await page.getByRole('button', { name: 'Show the dry run' }).click();
    await page.getByText('This deletes 6 files').waitFor();
    await page.getByText('The files', { exact: true }).click();
    expect(await page.getByRole('listitem').count()).toBe(6);
    await page.getByLabel('Commits to keep').fill('2');
    await page.getByRole('button', { name: 'Delete the files' }).waitFor({ state: 'detached' });
  },
);

it.runIf(IS_LONG)('registers a table under a ZooKeeper lock, and lists its archived instants', async () => {
  const page = await open('/add', service.api.token);
  await page.getByLabel('Path').fill(service.copyOf('v9_mor_archived'));
  await page.getByLabel("Writers' lock").selectOption('zookeeper');
  await page.getByLabel('ZooKeeper servers').fill(`127.0.0.1:${await freePort()}`);
  await page.getByLabel('ZooKeeper path').fill('/hudi/trips');
  await page.getByRole('button', { name: 'Add the table' }).click();
  await page.getByRole('link', { name: 'Open the table' }).click();
  await page.getByRole('button', { name: 'Load archived history' }).click();
  await page.getByText(/, [1-9]\d* archived/).waitFor();
  expect(await service.api.all('/tables?search=v9_mor_archived')).toMatchObject([
    { lock: { provider: 'zookeeper', path: '/hudi/trips' } },
  ]);
});

it('finds a table by name, and offers a viewer nothing to change', async () => {
  const table = await service.api.register({
    path: service.copyOf('v6_mor_backlog'),
    name: 'needle',
    lock: NO_LOCK,
  });
  const { job, release } = await busyTable(service);
  onTestFinished(release);
  const viewer = await service.api.expecting<IssuedToken>(201, 'POST', '/tokens', {
    name: 'eve',
    role: 'viewer',
  });
  const page = await open('/', viewer.token);
  await page.getByLabel('Search by name').pressSequentially('need');
  const names = page.getByRole('table', { name: 'Tables' }).locator('a.name');
  await eventually(async () => expect(await names.allInnerTexts()).toEqual(['needle']));
  expect(await page.getByRole('checkbox').count()).toBe(0);

  const action =
    /^(Add|Cancel|Create|Delete|Drain|Edit|Issue|Make|New|Pause$|Reset|Resume|Retry|Revert|Run a|Save$|Scan|Unregister)/;
  const actions = page.getByRole('button', { name: action }).or(page.getByRole('link', { name: action }));
  const ofTable = ['settings', 'savepoints', 'consumers'].map((tab) => `/tables/${table.id}?tab=${tab}`);
  const others = [
    '/',
    `/jobs/${job.id}`,
    '/pools',
    '/profiles',
    '/profiles/olap',
    '/add?tab=discoveries',
    '/admin?tab=tokens',
  ];
  for (const path of [...ofTable, ...others]) {
    await page.goto(service.api.url + path);
    await page.getByRole('heading', { level: 1 }).waitFor();
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    expect(await actions.allInnerTexts(), path).toEqual([]);
    expect(await page.getByRole('alert').allInnerTexts(), path).toEqual([]);
  }
});

it.runIf(IS_LONG)("follows the system's theme until the user picks one, which then lasts", async () => {
  const page = await open('/', service.api.token, { colorScheme: 'dark' });
  const brightness = async () =>
    Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')));
  expect(await brightness()).toBeLessThan(50);
  await page.getByRole('button', { name: 'Use the light theme' }).click();
  await page.reload();
  expect(await brightness()).toBeGreaterThan(200);
});

it.runIf(IS_LONG)('renders the API docs', async () => {
  const page = await open('/api/docs');
  // Only the routes in view are rendered.
  expect(await page.locator('.opblock').first().innerText()).toMatch(/^(GET|POST)\s+\/(api|healthz|metrics)/);
});

it.runIf(IS_LONG)('keeps the last data on show, under a warning, when the server goes away', async () => {
  await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), name: 'survivor' });
  const page = await open('/', service.api.token);
  const link = page.getByRole('table', { name: 'Tables' }).getByRole('link', { name: 'survivor' });
  await link.waitFor();
  await service.worker.signal('SIGTERM');
  await page.getByRole('alert').getByText('does not answer').first().waitFor();
  expect(await link.count()).toBe(1);
});
