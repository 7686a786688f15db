import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { FORMAT_CHECKS } from '../src/doctor/format-checks.ts';
import { runChecks } from '../src/doctor/run-checks.ts';

it('finds an empty commit among writes that an observation has read', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const { storage, timeline } = await openTable(path);
  const subject = timeline.pathOf(timeline.completedWrites[1]!);
  writeFileSync(join(path, subject), '');
  utimesSync(join(path, subject), 1e9, 1e9);
  const checks = FORMAT_CHECKS.filter(({ rule }) => rule === 'unreadable-instant');
  const { violations } = await runChecks(storage, checks, { writesWereRead: true });
  expect(violations).toMatchObject([{ subject, severity: 'critical' }]);
});
