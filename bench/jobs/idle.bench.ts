import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { Client } from '../../testing/service/client.ts';
import { Program } from '../../testing/service/program.ts';
import { copyOfTable, scratchFolder } from '../../testing/tables.ts';
import { printFigure, printHeading } from './figures.ts';
import { usageOf } from './usage.ts';

const TABLES = ['v6_mor_backlog', 'v9_mor_backlog', 'v9_cow_small_files', 'v9_mor_bucket', 'v9_mor_archived'];
/** Long enough for the tables' first checks, and for V8 to finish compiling the database. */
const SETTLE_MS = 45_000;
const MEASURE_MS = 120_000;

it('measures the CPU time of an idle `up`', async () => {
  const root = scratchFolder();
  const up = Program.laketender(['up', '--port', '0', '--data-dir', scratchFolder()], {
    LAKETENDER_TABLE_ROOTS: root,
  });
  onTestFinished(() => up.dispose());
  const api = await Client.of(up);
  for (const name of TABLES)
    await api.register({ name, path: copyOfTable(name, mkdtempSync(join(root, name))) });
  const cpuMs = (): number => {
    const { cpuMs: own, childrenCpuMs } = usageOf(up.pid);
    return own + childrenCpuMs;
  };

  await sleep(SETTLE_MS);
  const before = cpuMs();
  await sleep(MEASURE_MS);
  const usedMs = cpuMs() - before;

  expect(await api.all('/tables')).toHaveLength(TABLES.length);
  printHeading(`An idle \`up\` with ${TABLES.length} tables and default settings`);
  printFigure('Share of a core that its processes use', (100 * usedMs) / MEASURE_MS, '%', { below: 2 });
});
