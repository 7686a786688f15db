// These install from the npm registry. The git URL and the clone are of the last commit.
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Client } from '../../../../testing/service/client.ts';
import { demoJobs } from '../../../../testing/service/demo.ts';
import { Program } from '../../../../testing/service/program.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

const CHECKOUT = fileURLToPath(new URL('../../../..', import.meta.url));

vi.setConfig({ testTimeout: 600_000 });

async function start(cwd: string, command: string, ...args: string[]) {
  // Nothing but the registry may be needed: Prisma's download of its engine meets a closed port.
  const closed = `http://127.0.0.1:${await freePort()}`;
  const env = { SCARF_ANALYTICS: 'false', CHECKPOINT_DISABLE: '1', PRISMA_ENGINES_MIRROR: closed };
  // Under `npm run`, the PATH holds this checkout's tools.
  const PATH = process.env.PATH?.split(':')
    .filter((folder) => !folder.endsWith('node_modules/.bin'))
    .join(':');
  const program = new Program(command, args, { cwd, env: { ...env, PATH } });
  onTestFinished(() => program.dispose());
  return program;
}

async function run(cwd: string, command: string, ...args: string[]) {
  const program = await start(cwd, command, ...args);
  expect(await program.ended, program.output).toBe(0);
}

async function expectWorkingDemo(program: Program) {
  const api = await Client.of(program, 400_000);
  await demoJobs(api);
  const script = /src="(\/assets\/[^"]+)"/.exec(await (await fetch(api.url)).text())?.[1];
  expect((await fetch(`${api.url}${script}`)).status).toBe(200);
  expect((await fetch(`${api.url}/api/docs/swagger-ui-bundle.js`)).status).toBe(200);
}

async function expectInstallWorks(source: string) {
  const project = scratchFolder();
  writeFileSync(join(project, 'package.json'), '{}');
  await run(project, 'npm', 'install', '--no-audit', '--no-fund', source);
  const program = await start(project, 'node_modules/.bin/laketender', 'up', '--demo', '--port', '0');
  await expectWorkingDemo(program);
  expect(await program.signalGroup('SIGINT'), program.output).toBe(0);
  expect(existsSync(join(project, '.laketender/admin-token'))).toBe(true);
}

// Each install takes two minutes, so CI runs only the README's.
it.runIf(IS_LONG)('runs the demo when installed from `npm pack`', async () => {
  const folder = scratchFolder();
  await run(CHECKOUT, 'npm', 'pack', '--pack-destination', folder);
  await expectInstallWorks(join(folder, readdirSync(folder)[0]!));
});

it.runIf(IS_LONG)('runs the demo when installed from a git URL', async () => {
  await expectInstallWorks(`git+${pathToFileURL(CHECKOUT).href.replace(/\/$/, '')}`);
});

it('runs the demo from `npm start` in a fresh clone, builds only once, and leaves the clone clean', async () => {
  const clone = scratchFolder();
  await run(clone, 'git', 'clone', CHECKOUT, '.');
  const first = await start(clone, 'npm', 'start', '--', '--port', '0');
  await expectWorkingDemo(first);
  await first.signalGroup('SIGINT');
  expect(first.output).toMatch(/Stopping\.\n/);
  expect(first.output).not.toMatch(/npm error|Could not stop/);

  const port = await freePort();
  const second = await start(clone, 'npm', 'start', '--', '--port', String(port));
  expect((await Client.of(second)).url).toBe(`http://127.0.0.1:${port}`);
  expect(second.output).not.toMatch(/Installing|Generating|Building/);
  // A supervisor signals npm alone.
  await second.signal('SIGTERM');
  expect(second.output).toMatch(/Stopping\.\n/);

  const status = await start(clone, 'git', 'status', '--porcelain');
  expect([await status.ended, status.output]).toEqual([0, '']);
});
