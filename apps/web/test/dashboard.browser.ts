import type { IssuedToken } from '@laketender/contracts';
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { findProgram, freePort } from '../../../testing/service/servers.ts';
import { caseOf } from '../../../testing/tables.ts';

const service = Deployment.forThisFile();
let browser: Browser;

beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? findProgram('chromium');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser.close());

/** Opens a page in a new profile. The test fails on any error in its console but a refused request. */
async function open(path: string, token?: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ locale: 'en-US', ...options });
  page.setDefaultTimeout(60_000);
  const errors: string[] = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => {
    const refused = message.location().url.includes('/api/v1/');
    if (message.type() === 'error' && !refused) errors.push(message.text());
  });
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(service.api.url + path + (token ? `#token=${token}` : ''));
  return page;
}

it('turns down a wrong token, signs in with the right one, and signs out', async () => {
  const page = await open('/', 'wrong');
  expect(await page.getByRole('alert').innerText()).toContain('unknown');
  await page.getByLabel('Token').fill(service.api.token!);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'No tables yet' }).waitFor();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.reload();
  await page.getByRole('heading', { name: 'Sign in to Laketender' }).waitFor();
});

it('goes from the sign-in link through registering and compacting a table to its receipt', async () => {
  const name = '<img src=x onerror=alert(1)> جدول';
  const page = await open('/', service.api.token, { timezoneId: 'Asia/Kolkata' });
  await page.getByRole('link', { name: 'Register a table' }).click();
  expect(page.url()).not.toContain('token');

  await page.getByLabel('Path').fill('/');
  await page.getByLabel('Name').fill(name);
  await page.getByRole('button', { name: 'Register' }).click();
  expect(await page.getByRole('alert').innerText()).toContain('LAKETENDER_TABLE_ROOTS');
  await page.getByLabel('Path').fill(service.copyOf('v9_mor_backlog'));
  await page.getByRole('button', { name: 'Register' }).click();
  await page.getByRole('heading', { name, exact: true }).waitFor();

  await page.getByRole('link', { name: 'Run a service' }).click();
  expect(await page.getByRole('button', { name: 'Show the dry run' }).isDisabled()).toBe(true);
  await page.getByRole('link', { name: 'Open the settings' }).click();
  await page.getByLabel("Writers' lock").selectOption('filesystem');
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByText('Saved.').waitFor();
  await page.getByRole('link', { name: 'Run a service' }).click();
  await page.getByRole('button', { name: 'Show the dry run' }).click();
  await page.getByRole('button', { name: 'Compact', exact: true }).click();
  await page.getByRole('link', { name: 'Open the table' }).click();

  await page.getByRole('table', { name: 'Timeline' }).getByText('a compaction').waitFor();
  await page.getByText('No backlog').waitFor();
  await page.getByRole('link', { name: 'File slices' }).click();
  await page.getByRole('table', { name: 'File slices' }).getByText('0%').first().waitFor();
  await page.getByRole('link', { name: 'See the receipt' }).click();
  await page.reload();
  const receipt = await page.getByRole('region', { name: 'Receipt' }).innerText();
  expect(receipt).toMatch(new RegExp(`Rows verified\\s+${caseOf('v9_mor_backlog').rows}\\s`));
  expect(receipt).toMatch(/Before\s+[\d.]+ [KM]iB\s+After\s+[\d.]+ [KM]iB/);
  expect(await page.locator('time').first().innerText()).toContain('GMT+5:30');
});

it('follows a running job to its end without a reload', async () => {
  const { table, release } = await busyTable(service);
  const page = await open('/jobs', service.api.token);
  const row = page.getByRole('row', { name: table.name });
  expect(await row.innerText()).toContain('Waiting for the lock');
  release();
  await row.getByText('succeeded').waitFor();
});

it('shows the log of a running job, and cancels it', async () => {
  const { job } = await busyTable(service);
  const page = await open(`/jobs/${job.id}`, service.api.token);
  await page.getByRole('log').getByText('Waiting for the lock').waitFor();
  await page.getByRole('button', { name: 'Cancel the job' }).click();
  await page.getByRole('log').getByText('Cancelled by admin').waitFor();
  expect(await page.getByRole('button', { name: 'Cancel the job' }).count()).toBe(0);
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

it('lists the files that a clean would delete, and takes the confirmation back when a setting changes', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_mor_replaced'), lock: NO_LOCK });
  const page = await open(`/tables/${table.id}/run?service=cleaning`, service.api.token);
  await page.getByLabel('Commits to keep').fill('1');
  await page.getByRole('button', { name: 'Show the dry run' }).click();
  await page.getByText('This deletes 6 files').waitFor();
  await page.getByText('The files', { exact: true }).click();
  expect(await page.getByRole('listitem').count()).toBe(6);
  await page.getByLabel('Commits to keep').fill('2');
  await page.getByRole('button', { name: 'Delete the files' }).waitFor({ state: 'detached' });
});

it('registers a table under a ZooKeeper lock, and lists its archived instants', async () => {
  const page = await open('/tables/new', service.api.token);
  await page.getByLabel('Path').fill(service.copyOf('v9_mor_archived'));
  await page.getByLabel("Writers' lock").selectOption('zookeeper');
  await page.getByLabel('ZooKeeper servers').fill(`127.0.0.1:${await freePort()}`);
  await page.getByLabel('ZooKeeper path').fill('/hudi/trips');
  await page.getByRole('button', { name: 'Register' }).click();
  await page.getByRole('link', { name: 'Archive' }).click();
  await page.getByRole('table', { name: 'Archived instants' }).getByText('deltacommit').first().waitFor();
  expect(await service.api.all('/tables?search=v9_mor_archived')).toMatchObject([
    { lock: { provider: 'zookeeper', path: '/hudi/trips' } },
  ]);
});

it('finds a table by name, and offers a viewer nothing to change', async () => {
  await service.api.register({ path: service.copyOf('v6_mor_backlog'), name: 'needle', lock: NO_LOCK });
  const viewer = await service.api.expecting<IssuedToken>(201, 'POST', '/tokens', {
    name: 'eve',
    role: 'viewer',
  });
  const page = await open('/', viewer.token);
  await page.getByLabel('Search by name').pressSequentially('need');
  await eventually(async () => expect(await page.locator('tbody a').allInnerTexts()).toEqual(['needle']));
  expect(await page.getByRole('link', { name: 'Register a table' }).count()).toBe(0);
  await page.getByRole('link', { name: 'needle' }).click();
  await page.getByRole('table', { name: 'Timeline' }).waitFor();
  expect(await page.getByRole('link', { name: 'Run a service' }).count()).toBe(0);
});

it("follows the system's theme until the user picks one, which then lasts", async () => {
  const page = await open('/', service.api.token, { colorScheme: 'dark' });
  const brightness = async () =>
    Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')));
  expect(await brightness()).toBeLessThan(50);
  await page.getByRole('button', { name: 'Use the light theme' }).click();
  await page.reload();
  expect(await brightness()).toBeGreaterThan(200);
});

it('renders the API docs', async () => {
  const page = await open('/api/docs');
  expect(await page.locator('.opblock').filter({ hasText: 'Register a table' }).innerText()).toContain(
    'POST',
  );
});

it('keeps the last data on show, under a warning, when the server goes away', async () => {
  await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), name: 'survivor' });
  const page = await open('/', service.api.token);
  await page.getByRole('link', { name: 'survivor' }).waitFor();
  await service.worker.signal('SIGTERM');
  await page.getByRole('alert').getByText('does not answer').waitFor();
  expect(await page.getByRole('link', { name: 'survivor' }).count()).toBe(1);
});
