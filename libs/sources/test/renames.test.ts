import { expect, it } from 'vitest';
import { Renames } from '../src/database/renames.ts';

/** Such as `id ssn`, or with the columns' numbers `id:1 ssn:2`. */
const shapeOf = (text) => ({
  identity: {},
  key: ['id'],
  columns: text.split(' ').map((column) => [column.split(':')[0], '', Number(column.split(':')[1]) || null]),
});

it.each([
  [['id:1 ssn:2 note:3', 'id:1 note:2 ssn:3'], 'ssn>note note>ssn'],
  [['id:1 ssn:2 note:3', 'id:1 note:2'], 'ssn>note'],
  [['id:1 ssn:2 note:3', 'id:1 x:2', 'id:1 note:2'], 'ssn>x x>note ssn>note'],
  [['id:1 ssn:2 note:3', 'id:1 note:4'], ''],
  [['id ssn note', 'id note ssn'], 'ssn>note note>ssn'],
  [['id ssn a', 'id note a'], 'ssn>note'],
  [['id ssn note a', 'id note a'], 'ssn>note'],
  [['id ssn note', 'id note'], 'ssn>note', ['note']],
  [['id ssn note', 'id note'], '', ['ssn']],
  [['id ssn note', 'id more ssn note'], ''],
])('finds in %j the renames %j', (shapes, expected, freed = []) => {
  const renames = new Renames();
  for (const [i, shape] of shapes.slice(1).entries()) renames.note(shapeOf(shapes[i]), shapeOf(shape), freed);
  expect(renames.all.map(({ from, to }) => `${from}>${to}`).join(' ')).toBe(expected);
});
