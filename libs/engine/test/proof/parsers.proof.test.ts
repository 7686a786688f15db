import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'tsdown';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { copyOfTable, scratchFolder } from '../../../../testing/tables.ts';
import { TARGETS } from './fuzz/targets.ts';

const SCALE = IS_LONG ? 20 : 1;
const HEAP_MIB = 192;
const PROCESS_MIB = 512;
/** Caps on processor time, which a busy machine does not use up. They are there to catch a loop without end. */
const CASE_CPU_MS = 5000;
const PROCESS_CPU_SECONDS = 30 * SCALE;

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
let bundle;

beforeAll(async () => {
  bundle = mkdtempSync(join(tmpdir(), 'laketender-fuzzer-'));
  const entry = pathOf('fuzz/fuzzer.ts');
  await build({ config: false, entry, outDir: bundle, platform: 'node', dts: false, logLevel: 'error' });
  symlinkSync(pathOf('../../../../node_modules'), join(bundle, 'node_modules'));
});
afterAll(() => rmSync(bundle, { recursive: true, force: true }));

async function fuzz(name) {
  const folder = scratchFolder();
  const tables = TARGETS[name].tables.map((table) => {
    mkdirSync(join(folder, table));
    return copyOfTable(table, join(folder, table));
  });
  const order = { name, seed: SEED, cases: TARGETS[name].cases * SCALE, tables, current: join(folder, 'case') };
  const node = [process.execPath, `--max-old-space-size=${HEAP_MIB}`, join(bundle, 'fuzzer.mjs')];
  const capped = `ulimit -c 0; ulimit -t ${PROCESS_CPU_SECONDS}; exec "$@"`;
  const child = spawn('sh', ['-c', capped, 'sh', ...node, JSON.stringify(order)], {
    env: { ...process.env, TMPDIR: folder },
  });
  const [output, errors, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (status !== 0) throw new Error(`The fuzzer died at ${readFileSync(order.current)}: ${errors.slice(0, 2000)}`);
  return JSON.parse(output);
}

it.each(Object.keys(TARGETS))('damaged %s give only typed errors, within the caps', async (name) => {
  const { untyped, slowest, ...figures } = await fuzz(name);
  report(name, { ...figures, slowestCpuMs: slowest.cpuMs });

  expect(untyped.slice(0, 10)).toEqual([]);
  expect(slowest.cpuMs, slowest.description).toBeLessThan(CASE_CPU_MS);
  expect(figures.peakMiB).toBeLessThan(PROCESS_MIB);
  // Damage that is always found at the first byte, or never, would prove little.
  expect(Math.min(figures.accepted, figures.refused)).toBeGreaterThan(0);
});
