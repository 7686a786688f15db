import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as format from '@laketender/table-format';
import { expect, it } from 'vitest';
import {
  copyOfFlinkTable,
  FLINK_TABLES,
  flinkRowsOf,
  readAsFlink,
  valuesOf,
} from '../../../testing/flink-tables.ts';
import { ask } from '../../../testing/queries.ts';
import { readText } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  diagnoseTable,
  maintainMetadata,
  rollBackTable,
} from '../src/index.ts';

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC', timing: { ownExpiryMs: 0 } };
const WITH_LOGS = FLINK_TABLES.filter((name) => name.includes('_mor_'));

it.each(FLINK_TABLES.filter((name) => !/v[89].*cdc/.test(name)))(
  'reads %s as Flink does, before and after each service',
  async (name) => {
    const path = copyOfFlinkTable(name);
    const expected = flinkRowsOf(name);
    expect(await readAsFlink(path)).toEqual(expected);
    expect((await ask('SELECT id FROM t ORDER BY id', { t: { location: path } })).rows.flat()).toEqual(
      expected.map(({ id }) => id),
    );

    if (name.includes('_append')) {
      expect(await clusterTable(path, { ...ALONE, force: true, sortBy: ['id'] })).toMatchObject({
        status: 'done',
      });
    } else if (name.includes('_mor_')) {
      expect(await compactTable(path, ALONE)).toMatchObject({ status: 'done' });
    }
    expect(await readAsFlink(path, { readOptimized: true })).toEqual(expected);

    await cleanTable(path, { ...ALONE, keepVersions: 1 });
    await maintainMetadata(path, { ...ALONE, force: true });
    await archiveTable(path, { ...ALONE, keepMin: 2, keepMax: 2 });
    expect(await readAsFlink(path)).toEqual(expected);
    const { findings } = await diagnoseTable(path, ALONE);
    expect(findings.filter(({ severity }) => severity !== 'information')).toEqual([]);
  },
);

it.each(WITH_LOGS)("gives changes of %s that add up to Flink's rows", async (name) => {
  const path = copyOfFlinkTable(name);
  const selection = { kind: 'changes', since: 'earliest' };
  const rows = new Map();

  for (const line of (await readText(path, { selection })).split('\n').filter(Boolean)) {
    const { before, after } = JSON.parse(line);
    const { id } = before ?? after;
    expect(before).toEqual(rows.get(id) ?? null);
    if (after) rows.set(id, after);
    else rows.delete(id);
  }

  expect(valuesOf([...rows.values()])).toEqual(flinkRowsOf(name));
});

it.each(FLINK_TABLES.filter((name) => name.includes('changelog')))(
  'leaves the answer to whether %s has _hoodie_operation as it was, whichever groups are compacted',
  async (name) => {
    const hasColumn = async (path) => (await readText(path)).includes('_hoodie_operation');
    for (const partition of ['north', 'south']) {
      const path = copyOfFlinkTable(name);
      const before = await hasColumn(path);
      expect(before).toBe(!name.includes('then_plain'));

      await compactTable(path, { ...ALONE, partitions: [partition] });

      expect(await hasColumn(path)).toBe(before);
      expect(await readAsFlink(path)).toEqual(flinkRowsOf(name));
    }
  },
);

it.each(['v6_flink_mor_changelog', 'v8_flink_mor_changelog'])(
  'rolls back a write to %s that Flink did not get to commit',
  async (name) => {
    const path = copyOfFlinkTable(name);
    const { timeline } = await format.openTable(path);
    const [previous, last] = timeline.completedWrites.slice(-2);
    const asOf = previous.completionTime ?? previous.time;
    const expected = await readAsFlink(path, { selection: { kind: 'snapshot', asOf } });
    expect(expected).not.toEqual(flinkRowsOf(name));

    rmSync(join(path, timeline.pathOf(last)));

    expect(await rollBackTable(path, { ...ALONE, instant: last.time, force: true })).toMatchObject({
      status: 'done',
    });

    expect(await readAsFlink(path)).toEqual(expected);
    await compactTable(path, ALONE);
    expect(await readAsFlink(path, { readOptimized: true })).toEqual(expected);
  },
);

it('reads files whose write token has a fourth number', () => {
  expect(format.parseBaseFileName('a-0_0-1-0-2_20260101000000000.parquet')?.writeToken).toBe('0-1-0-2');
  expect(format.parseLogFileName('.a-0_20260101000000000.log.1_0-1-0-2')?.writeToken).toBe('0-1-0-2');
});
