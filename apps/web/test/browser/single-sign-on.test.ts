import { afterAll, expect, it } from 'vitest';
import { browserForThisFile } from '../../../../testing/service/browser.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { TestProvider } from '../../../../testing/service/identity-provider.ts';
import { freePort } from '../../../../testing/service/free-port.ts';

const port = await freePort();
const provider = await TestProvider.start(`http://127.0.0.1:${port}`);
const service = Deployment.forThisFile().withEnv(provider.env);
service.port = port;
const open = browserForThisFile(service);
afterAll(() => provider.stop());

async function signInAs(account: string, path: string) {
  const page = await open(path);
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
