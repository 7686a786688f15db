import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../../testing/rows.ts';
import { createSavepoint, restoreTable, rollBackTable } from '../../../../testing/services.ts';
import { Minio } from '../../../../testing/storage/minio.ts';
import { expectedLinesOf } from '../../../../testing/tables.ts';

const minio = Minio.forThisFile();
const LOCKED = { lock: { provider: 'storage' }, timezone: 'UTC' };

it.runIf(IS_LONG).each(['v6_mor_failed_write', 'v8_mor_failed_write'])(
  'rolls back and restores %s on S3',
  async (name) => {
    const location = await minio.copyOf(name);
    const { completedWrites, pendingWrites } = (await openTable(location)).timeline;
    const [[first, second], [failed]] = [completedWrites, pendingWrites];
    const filesOf = async ({ time }) =>
      Object.keys(await minio.filesOf(location)).filter((file) => file.includes(time));

    expect((await rollBackTable(location, { ...LOCKED, force: true })).status).toBe('done');
    expect(await filesOf(failed)).toEqual([]);
    expect(await readRows(location)).toEqual(comparableRows(expectedLinesOf(name)));

    await createSavepoint(location, { ...LOCKED, instant: first.time });
    await restoreTable(location, { ...LOCKED, savepoint: first.time });
    expect(await filesOf(second)).toEqual([]);
    expect((await readRows(location)).map(({ note }) => note)).toEqual(Array(60).fill('insert'));
  },
);
