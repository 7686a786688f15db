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

const SCALE = IS_LONG ? 30 : 0.5;
const HEAP_MIB = 192;
const PROCESS_MIB = 512;
/** Caps on processor time, which a busy machine does not use up. They are there to catch a loop without end. */
const CASE_CPU_MS = 5000;
const PROCESS_CPU_SECONDS = IS_LONG ? 600 : 100;

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
let bundle;

beforeAll(async () => {
  bundle = mkdtempSync(join(tmpdir(), 'laketender-fuzzer-'));
  const entry = pathOf('fuzz/fuzzer.ts');
  await build({ config: false, entry, outDir: bundle, platform: 'node', dts: false, logLevel: 'error' });
  symlinkSync(pathOf('../../../../node_modules'), join(bundle, 'node_modules'));
});
afterAll(() => rmSync(bundle, { recursive: true, force: true }));

async function fuzz(names) {
  const folder = scratchFolder();
  for (const table of new Set(names.flatMap((name) => TARGETS[name].tables))) {
    mkdirSync(join(folder, table));
    copyOfTable(table, join(folder, table));
  }
  const order = JSON.stringify({ names, seed: SEED, scale: SCALE, folder });
  const node = [process.execPath, `--max-old-space-size=${HEAP_MIB}`, join(bundle, 'fuzzer.mjs'), order];
  const capped = `ulimit -c 0; ulimit -t ${PROCESS_CPU_SECONDS}; exec "$@"`;
  const child = spawn('sh', ['-c', capped, 'sh', ...node], { env: { ...process.env, TMPDIR: folder } });
  const [output, errors, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (status === 0) return JSON.parse(output);
  throw new Error(`The fuzzer died at ${readFileSync(join(folder, 'current'))}: ${errors.slice(0, 2000)}`);
}

const NAMES = Object.keys(TARGETS);
const RUNS = IS_LONG ? NAMES.map((name) => [name, [name]]) : [['files of each kind', NAMES]];

it.each(RUNS)(
  'damaged %s give only typed errors, within the caps',
  { timeout: 3_600_000 },
  async (_, names) => {
    const { tallies, peakMiB } = await fuzz(names);

    for (const [name, { untyped, slowest, ...counts }] of Object.entries(tallies)) {
      report(name, { ...counts, untyped: untyped.length, slowestCpuMs: slowest.cpuMs, peakMiB });
      expect(untyped.slice(0, 10)).toEqual([]);
      expect(slowest.cpuMs, slowest.description).toBeLessThan(CASE_CPU_MS);
      // Damage that is always found at the first byte, or never, would prove little.
      if (counts.accepted + counts.refused >= 100)
        expect(Math.min(counts.accepted, counts.refused), name).toBeGreaterThan(0);
    }
    expect(peakMiB).toBeLessThan(PROCESS_MIB);
  },
);
