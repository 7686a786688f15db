import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { copyOfFlinkTable, FLINK_TABLES } from '../../../testing/flink-tables.ts';
import { sampleOf } from '../../../testing/proof/form.ts';
import { copyOfTable, TABLES } from '../../../testing/tables.ts';
import { refuseHeldService } from '../src/doctor/holds.ts';

it.each([...sampleOf(TABLES, 8, 'holds'), ...FLINK_TABLES])(
  'holds no service on %s, as Hudi wrote it',
  async (name) => {
    const table = await openTable(TABLES.includes(name) ? copyOfTable(name) : copyOfFlinkTable(name), {
      forHudi: true,
    });
    for (const service of ['compaction', 'clustering', 'cleaning', 'archival'])
      await expect(refuseHeldService(table, service, {})).resolves.toBeUndefined();
  },
);
