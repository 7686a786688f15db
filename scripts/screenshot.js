// `npm run screenshot`. Runs the demo in a scratch folder, and photographs its fleet once its jobs have ended.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const BIN = fileURLToPath(new URL('../bin/laketender.js', import.meta.url));
const PICTURE = fileURLToPath(new URL('../docs/images/dashboard.png', import.meta.url));
const GIVE_UP_AFTER_MS = 10 * 60_000;
/** A trend has a point for each minute. */
const TREND_POINTS = 3;

const dataFolder = mkdtempSync(join(tmpdir(), 'laketender-screenshot-'));
const demo = spawn(process.execPath, [BIN, 'up', '--demo', '--port', '0', '--data-dir', dataFolder], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
const ended = once(demo, 'close');
try {
  const link = await signInLink();
  await settled(link);
  await photograph(link);
  console.log(`Wrote ${PICTURE}.`);
} finally {
  demo.kill('SIGINT');
  await ended;
  rmSync(dataFolder, { recursive: true, force: true });
}

async function signInLink() {
  for await (const line of createInterface(demo.stdout)) {
    const link = /Sign in: (\S+)/.exec(line)?.[1];
    if (!link) continue;
    demo.stdout.resume();
    return new URL(link);
  }
  throw new Error('The demo ended without printing its sign-in link.');
}

async function settled({ origin, hash }) {
  const headers = { authorization: `Bearer ${hash.replace('#token=', '')}` };
  for (const deadline = Date.now() + GIVE_UP_AFTER_MS; Date.now() < deadline; await sleep(2000)) {
    const response = await fetch(`${origin}/api/v1/overview?hours=3`, { headers });
    if (!response.ok) throw new Error(`The demo answered ${response.status}: ${await response.text()}`);
    const { jobs, trend } = await response.json();
    if (jobs.succeeded > 0 && jobs.queued + jobs.running === 0 && trend.points.length >= TREND_POINTS) return;
  }
  throw new Error("The demo's jobs did not end in time.");
}

async function photograph({ origin, hash }) {
  const executablePath = process.env.CHROMIUM ?? '/usr/bin/chromium';
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const page = await browser.newPage({
      viewport: { width: 1440, height: 980 },
      deviceScaleFactor: 1.5,
      timezoneId: 'UTC',
    });
    await page.goto(`${origin}/?hours=3${hash}`);
    await page.getByRole('table', { name: 'Tables' }).waitFor();
    await page.getByText('Live', { exact: true }).waitFor();
    await page.screenshot({ path: PICTURE });
  } finally {
    await browser.close();
  }
}
