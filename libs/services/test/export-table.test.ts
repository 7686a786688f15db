import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { copyOfTable, scratchFolder } from '../../../testing/tables.ts';
import { exportTable } from '../src/export/export-table.ts';

it.each([...inLongForm('v6_mor_backlog'), 'v9_mor_dropped_partition_columns', 'v9_cow_no_meta_fields'])(
  'exports %s as a table with the same rows',
  async (name) => {
    const [source, path] = [copyOfTable(name), join(scratchFolder(), 'copy')];
    const request = { path, format: 'hudi', name: 'copy' };
    const run = async () => exportTable(await openTable(source), { kind: 'snapshot' }, request);

    const { rows } = await run();

    expect(await readValues(path)).toEqual(await readValues(source));
    expect(rows).toBe((await readValues(source)).length);
    expect(readdirSync(path).filter((entry) => entry.startsWith('_laketender'))).toEqual([]);
    await expect(run()).rejects.toThrow('is not empty');
  },
);
