import { RefusedError } from '@laketender/table-format';
import { expect, it } from 'vitest';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { caseOf, copyOfTable, expectedLinesOf, TABLES } from '../../../testing/tables.ts';

it.each(TABLES.filter((name) => !caseOf(name).refused))('reads %s as Hudi does', async (name) => {
  expect(await readRows(copyOfTable(name))).toEqual(comparableRows(expectedLinesOf(name)));
});

it.each(TABLES.filter((name) => caseOf(name).refused))('refuses %s by name', async (name) => {
  const failure = readRows(copyOfTable(name));
  await expect(failure).rejects.toThrow(RefusedError);
  await expect(failure).rejects.toThrow(caseOf(name).refused);
});
