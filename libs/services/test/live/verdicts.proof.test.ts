import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { REPAIRABLE } from '../../../../testing/damage/repairable.ts';
import { age } from '../../../../testing/damage/steps.ts';
import { IS_LONG, sampleOf, SEED } from '../../../../testing/proof/form.ts';
import { Random } from '../../../../testing/proof/random.ts';
import { repairTable } from '../../../../testing/services.ts';
import { RELEASES, StockHudi } from '../../../../testing/stock-hudi.ts';
import { copyOfTable, scratchFolder } from '../../../../testing/tables.ts';
import { commitPointOf, freezeAt } from '../proof/faults.ts';
import { Rehearsal } from '../proof/rehearsal.ts';
import { SCENARIOS } from '../proof/scenarios.ts';
import { SHARED } from '../undone-tables.ts';

const HUDI_CAN_RUN = ['compaction', 'clustering', 'cleaning'];

/** Hudi appends to files, so this copy shares none. */
async function stoppedAt(rehearsal, point) {
  const path = scratchFolder();
  cpSync(rehearsal.start, path, { recursive: true, preserveTimestamps: true });
  await freezeAt(rehearsal, path, point);
  await rehearsal.expectReadable(path);
  return path;
}

describe.runIf(IS_LONG).each([6, 8, 9])('stock Hudi on table version %i', { timeout: 900_000 }, (version) => {
  const scenarios = SCENARIOS.filter((each) => each.version === version);
  let folder, hudi;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'laketender-hudi-'));
    hudi = new StockHudi(RELEASES[version], folder);
  });
  afterAll(async () => {
    await hudi.stop();
    rmSync(folder, { recursive: true });
  });

  it.each(sampleOf(scenarios, 1, 'judged'))(
    'reads after a stopped $service, and writes after the next',
    async (scenario) => {
      const rehearsal = await Rehearsal.of(scenario);
      const point = new Random(`${SEED} ${scenario.name}`).between(1, commitPointOf(rehearsal));
      const path = await stoppedAt(rehearsal, point);

      await hudi.judge(scenario.table, path, 'reads');
      await rehearsal.runAgain(path);
      await rehearsal.expectFinished(path);
      await hudi.judge(scenario.table, path, 'upserts');
    },
  );

  const runnable = scenarios.filter(({ service }) => HUDI_CAN_RUN.includes(service));
  it.each(sampleOf(runnable, 1, 'taken over'))(
    'takes over a $service that died at its commit',
    async (scenario) => {
      const rehearsal = await Rehearsal.of(scenario);
      const path = await stoppedAt(rehearsal, commitPointOf(rehearsal));
      age(path, 1);

      await hudi.judge(scenario.table, path, 'takes over', 'reads', 'upserts');
    },
  );

  const damages = Object.entries(REPAIRABLE)
    .filter((_, position) => [6, 8, 9][position % 3] === version)
    .map(([name, damage]) => ({ name, ...damage }));
  it.each(sampleOf(damages, 1, 'repaired'))('writes after the repair of $name', async ({ rule, make }) => {
    const fixture = `v${version}_mor_backlog`;
    const path = copyOfTable(fixture);
    age(path, 0);
    const { status, findings } = await repairTable(path, { ...SHARED, ...(await make(path)), rule });
    expect([status, findings]).toEqual(['done', []]);

    await hudi.judge(fixture, path, ...(rule === 'metadata-drift' ? ['rebuilds'] : []), 'upserts');
  });
});
