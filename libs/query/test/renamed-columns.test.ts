import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { ask } from '../../../testing/queries.ts';
import { AlteredTable } from '../../../testing/schema-on-read.ts';
import { schemaDigestOf } from '../src/derived-table/watermark.ts';

const hashKey = '00';

it('redacts a column that is masked under an earlier or a later name', async () => {
  const table = new AlteredTable({ email: 7, city: 8 });
  const { time } = table.put({ id: 'a', email: 'secret', city: 'Oslo' });
  table.alter({ contact: 7, town: 8 }).put();
  const rowsOf = async (sql: string, masked: string) =>
    (await ask(sql, { t: { location: table.path, guard: { masks: { [masked]: 'hash' }, hashKey } } })).rows;

  expect(await rowsOf('SELECT contact, town FROM t', 'email')).toEqual([[null, 'Oslo']]);
  expect(await rowsOf(`SELECT email, city FROM as_of('t', '${time}')`, 'contact')).toEqual([[null, 'Oslo']]);
});

it('redacts a hidden column that has taken the name of one that a view shows', async () => {
  const table = new AlteredTable({ email: 7, city: 8 });
  table.put({ id: 'a', email: 'secret', city: 'Oslo' });
  table.alter({ city: 7 }).put();
  const view = { columns: ['id', 'city'], filter: null, masks: {} };

  const { rows } = await ask('FROM t', { t: { location: table.path, guard: { masks: {}, view, hashKey } } });

  expect(rows).toEqual([['a', null]]);
});

it("refuses a view whose filter's name has passed to another column, and no other view", async () => {
  const table = new AlteredTable({ team: 7, guest: 8, city: 9 });
  table.put({ id: 'a', team: 'theirs', guest: 'ours', city: 'Oslo' });
  table.alter({ host: 7, team: 8, city: 9 }).put();
  const through = (filter) => {
    const view = { columns: ['id'], filter, masks: {} };
    return ask('FROM t', { t: { location: table.path, guard: { masks: {}, view, hashKey } } });
  };

  await expect(through(`"Team" = 'ours'`)).rejects.toThrow('more than one column has had');
  expect((await through("host = 'theirs' AND city = 'Oslo'")).rows).toEqual([['a']]);
});

it('shows a derived table that a column of its source was dropped and added again', async () => {
  const table = new AlteredTable({ tag: 7 });
  table.put({ id: 'a', tag: 'old' });
  const before = await schemaDigestOf(await openTable(table.path));
  table.alter({ tag: 8 }).put();

  expect(await schemaDigestOf(await openTable(table.path))).not.toBe(before);
});

it("redacts a masked column that has taken a name with a weaker mask, or one that a mask's SQL reads", async () => {
  const table = new AlteredTable({ email: 7, city: 8, label: 9 });
  table.put({ id: 'a', email: 'a long secret', city: 'Oslo', label: 'x' });
  table.alter({ city: 7, label: 9 }).put();
  const weak = { city: 'partial', label: { sql: 'upper("City")' } };
  const view = { columns: ['city', 'label'], filter: null, masks: weak };

  for (const guard of [{ masks: { email: 'hash', ...weak } }, { masks: { email: 'hash' }, view }]) {
    const source = { location: table.path, guard: { ...guard, hashKey } };
    expect((await ask('SELECT city, label FROM t', { t: source })).rows).toEqual([[null, null]]);
  }
});
