import axe from 'axe-core';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { IS_LONG } from '../proof/form.ts';
import type { Deployment } from './deployment.ts';
import { findProgram } from './servers.ts';

/** A name that would run a script, or turn the text around it, if it were not kept as text. */
export const AWKWARD_NAME = '<img src=x onerror=alert(1)> جدول';

type Open = (path: string, token?: string, options?: BrowserContextOptions) => Promise<Page>;

/**
 * Starts Chromium before the file's tests, and gives a way to open a page in a new profile. The test fails on any
 * error in that page's console but a request that the API refused.
 */
export function browserForThisFile(service: Deployment): Open {
  let browser: Browser;
  beforeAll(async () => {
    const executablePath = process.env.CHROMIUM ?? findProgram('chromium');
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser.close());

  return async (path, token, options) => {
    const page = await browser.newPage({ locale: 'en-US', reducedMotion: 'reduce', ...options });
    page.setDefaultTimeout(60_000);
    const errors: string[] = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('dialog', (dialog) => {
      errors.push(`A script opened a dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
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
  };
}

/**
 * Marks the test as failed if axe finds a serious or critical fault in the page as it is, in either theme. The
 * quick form looks at the dark theme only in a page's first check.
 */
export async function expectAccessible(page: Page): Promise<void> {
  await page.locator('.loading').first().waitFor({ state: 'detached' });
  const isFirst = !(await page.evaluate('"axe" in window'));
  if (isFirst) await page.evaluate(axe.source);
  // A theme changes only colours.
  const themes = [
    ['dark', { runOnly: ['color-contrast', 'link-in-text-block'] }],
    ['light', {}],
  ] as const;
  for (const [colorScheme, rules] of themes.slice(IS_LONG || isFirst ? 0 : 1)) {
    await page.emulateMedia({ colorScheme });
    const options = JSON.stringify({ ...rules, resultTypes: ['violations'] });
    const violations = await page.evaluate<axe.Result[]>(`axe.run(${options}).then((r) => r.violations)`);
    const faults = violations
      .filter(({ impact }) => impact === 'serious' || impact === 'critical')
      .flatMap(({ id, nodes }) =>
        nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
      );
    expect.soft(faults, `${page.url()} in the ${colorScheme} theme`).toEqual([]);
  }
}
