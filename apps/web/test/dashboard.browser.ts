import type { IssuedToken } from '@laketender/contracts';
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { findProgram } from '../../../testing/service/servers.ts';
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

  const compact = page.getByRole('button', { name: 'Compact now' });
  expect(await compact.isDisabled()).toBe(true);
  await page.getByRole('link', { name: 'Open the settings' }).click();
  await page.getByLabel("Writers' lock").selectOption('filesystem');
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('link', { name: 'Timeline' }).click();
  await compact.click();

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
  expect(await page.getByRole('button', { name: 'Compact now' }).count()).toBe(0);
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
