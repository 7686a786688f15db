import { expect, it } from 'vitest';
import { configOf } from '../src/properties/table-config.ts';
import { RecordError } from '../src/record/change.ts';
import { generatorGuessesOf } from '../src/record/generator-guesses.ts';
import { KeyGenerator } from '../src/record/key-generator.ts';

const TEXT = {
  'timestamp.type': 'DATE_STRING',
  'input.dateformat': "yyyy-MM-dd'T'HH:mm:ssZ, yyyy-MM-dd HH:mm",
};
const MICROS = { kind: 'timestamp', unit: 'micros', utc: true };
const fieldsOf = (type) => [{ name: 'at', type: typeof type === 'string' ? { kind: type } : type }];

function configWith(settings) {
  const own = Object.entries({ 'output.dateformat': 'yyyy/MM/dd/HH', ...settings });
  return configOf(
    new Map([
      ['hoodie.table.version', '9'],
      ['hoodie.table.keygenerator.type', 'TIMESTAMP'],
      ['hoodie.table.partition.fields', 'at'],
      ...own.map(([name, value]) => [`hoodie.keygen.timebased.${name}`, value]),
    ]),
    'properties',
  );
}

const partitionOf = (settings, type, at, zone?) =>
  new KeyGenerator(configWith(settings), fieldsOf(type), false, zone).partitionOf({ at });

it.each([
  [{ 'timestamp.type': 'UNIX_TIMESTAMP', timezone: 'GMT+8:00' }, 'long', 1_700_000_000, '2023/11/15/06'],
  [
    { 'timestamp.type': 'SCALAR', 'timestamp.scalar.time.unit': 'days', timezone: 'UTC' },
    'date',
    '2024-02-29',
    '2024/02/29/00',
  ],
  [
    { 'timestamp.type': 'SCALAR', 'timestamp.scalar.time.unit': 'days', timezone: 'UTC' },
    'int',
    null,
    '1970/01/02/00',
  ],
  [
    { 'timestamp.type': 'EPOCHMICROSECONDS', timezone: 'Asia/Tokyo' },
    MICROS,
    '2024-01-01T20:00:00Z',
    '2024/01/02/05',
  ],
  [TEXT, 'string', '2024-01-01T23:00:00-05:00', '2024/01/01/23'],
  [{ ...TEXT, timezone: 'UTC' }, 'string', '2024-01-01T23:00:00-0500', '2024/01/02/04'],
  [
    { ...TEXT, 'input.timezone': 'America/New_York', 'output.timezone': 'UTC' },
    'string',
    '2023-11-05 01:30',
    '2023/11/05/05',
  ],
])('partitions under %j the %j value %j as %s', (settings, type, at, path) => {
  expect(partitionOf(settings, type, at)).toBe(path);
});

it.each(['2024-02-30 10:00', '2024-03-10 02:30', '1 May 2024', ''])(
  'refuses the record with the time %j',
  (at) => {
    expect(() => partitionOf({ ...TEXT, timezone: 'America/New_York' }, 'string', at)).toThrow(RecordError);
  },
);

it.each([
  [{ ...TEXT, 'output.dateformat': 'yyyy-MMM' }, 'string', 'the date format yyyy-MMM'],
  [{ ...TEXT, timezone: 'PST' }, 'string', 'the time zone PST'],
  [{ 'timestamp.type': 'EPOCHMILLISECONDS', timezone: 'UTC' }, MICROS, 'the unit MILLISECONDS'],
  [{ 'timestamp.type': 'DATE_STRING' }, 'string', 'lacks hoodie.keygen.timebased.input.dateformat'],
])('refuses the settings %j by name', (settings, type, words) => {
  expect(() => partitionOf(settings, type, null)).toThrow(words);
});

it("needs the writers' time zone where the settings name none", () => {
  const settings = { 'timestamp.type': 'UNIX_TIMESTAMP' };
  expect(() => partitionOf(settings, 'long', 0)).toThrow("Declare the writers' time zone");
  expect(partitionOf(settings, 'long', 0, 'Asia/Tokyo')).toBe('1970/01/01/09');
});

it('guesses each unit for a number whose type the table does not store', () => {
  const paths = generatorGuessesOf(configWith({ timezone: 'UTC' }), fieldsOf('long')).map((config) =>
    new KeyGenerator(config, fieldsOf('long'), false).partitionOf({ at: 1_700_000_000 }),
  );
  expect(paths).toEqual(['2023/11/14/22', '1970/01/20/16', '1970/01/01/00']);
});
