import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { TestProvider } from '../../../testing/service/identity-provider.ts';
import { findProgram, freePort } from '../../../testing/service/servers.ts';

const port = await freePort();
const provider = await TestProvider.start(`http://127.0.0.1:${port}`);
const service = Deployment.forThisFile().withEnv(provider.env);
service.port = port;
let browser: Browser;

beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? findProgram('chromium');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => Promise.all([browser.close(), provider.stop()]));

async function signInAs(account: string, path: string) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  page.setDefaultTimeout(60_000);
  await page.goto(service.api.url + path);
  await page.getByRole('button', { name: 'Continue with single sign-on' }).click();
  await page.getByLabel('Account').fill(account);
  await page.keyboard.press('Enter');
  return page;
}

it('comes back from the provider to the page that was asked for, and signs out of both', async () => {
  const page = await signInAs('omar', '/jobs?state=failed');
  await page.getByText('omar@example.com').waitFor();
  expect(page.url()).toBe(`${service.api.url}/jobs?state=failed`);

  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByRole('button', { name: 'Leave' }).click();
  await page.getByRole('button', { name: 'Continue with single sign-on' }).click();
  await page.getByLabel('Account').waitFor();
  expect(await service.api.all('/sessions')).toEqual([]);
});

it('says why someone with no role is not let in', async () => {
  const page = await signInAs('guest', '/');
  expect(await page.getByRole('alert').innerText()).toContain('guest@example.com no role');
});
