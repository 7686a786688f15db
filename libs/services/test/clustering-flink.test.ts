import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { openForService } from '@laketender/table-format/session/service-session';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { expect, it } from 'vitest';
import { copyOfFlinkTable, flinkRowsOf, readAsFlink } from '../../../testing/flink-tables.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { clusterTable } from '../../../testing/services.ts';
import { Planner } from '../src/clustering/plan.ts';

const SHARED = {
  lock: { provider: 'filesystem' },
  timezone: 'UTC',
  timing: { clockSkewMs: 0, readerStartMs: 0, writeWaitMs: 60_000 },
};
const JAVA_STRATEGY = 'org.apache.hudi.client.clustering.run.strategy.JavaSortAndSizeExecutionStrategy';

/** As a running job does between two checkpoints. */
async function openInstant(path) {
  const time = new Date().toISOString().replace(/\D/g, '');
  const { layout } = (await openTable(path)).timeline;
  for (const state of ['requested', 'inflight'])
    writeFileSync(join(path, layout.pendingPath(time, 'commit', state)), '');
  return time;
}

it.each([...inLongForm('v6_flink_cow_append'), 'v8_flink_cow_append'])(
  'clusters %s beside its open instant, with nothing declared',
  async (name) => {
    const path = copyOfFlinkTable(name);
    const open = await openInstant(path);

    const { receipts } = await clusterTable(path, SHARED);

    expect(receipts).toMatchObject([{ before: { files: 50 }, after: { files: 2 }, rows: 50 }]);
    expect(await readAsFlink(path)).toEqual(flinkRowsOf(name));
    expect((await openTable(path)).timeline.pendingWrites).toMatchObject([{ time: open }]);
  },
);

it('sorts by our columns under a plan that names none, as those of Flink do before Hudi 1.2', async () => {
  const path = copyOfFlinkTable('v6_flink_cow_append');
  const session = await openForService(await openTable(path), SHARED);
  const instant = await session.schedule(CLUSTERING, async (table) => {
    const planner = new Planner({}, { layout: 'linear', columns: [] }, session.clock);
    const { groups } = await planner.choose(table, await listFileGroups(table));
    return { ...planner.planFor(groups), strategy: JAVA_STRATEGY, extraMetadata: {} };
  });
  await openInstant(path);

  const { receipts } = await clusterTable(path, { ...SHARED, sortBy: ['ts'] });

  expect(receipts).toMatchObject([{ instant, plannedBy: 'writer', sortBy: ['ts'], rows: 50 }]);
});

it('refuses the table of an upsert job, whose state knows the file groups', async () => {
  await expect(clusterTable(copyOfFlinkTable('v9_flink_cow_upserts'), SHARED)).rejects.toThrow(/own state/);
});
