import { expect, it } from 'vitest';
import { LoggedRows } from '../src/database/logged-rows.ts';

const columnsOf = (names) => names.split(' ').map((name) => ({ name, type: { kind: 'string' } }));

it.each([
  ['id ssn note', 'same'],
  ['id note ssn', 'all-columns'],
  ['id ssn note town', 'all-columns'],
  ['id note', 'fewer-columns'],
  ['code ssn note', 'other-key'],
])('takes an event with the columns %s for %s', (names, fit) => {
  const rows = new LoggedRows({}, { table: { columns: columnsOf('id ssn note'), key: ['id'] } });
  expect(rows.columnMatchOf({ columns: columnsOf(names) })).toBe(fit);
});
