import { DuckDBInstance } from '@duckdb/node-api';
import { expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { fileOf, newPath, NO_LOCK, write } from '../../../testing/writing.ts';
import { writeFile } from '../src/write/write-file.ts';

const CLEAN = 'id,name,price,day\n007,"Zoë, ""Z""",1234.50,2024-03-25\n7,,-0.25,2024-01-02\n';
const ROWS = [
  { id: '007', name: 'Zoë, "Z"', price: 1234.5, day: '2024-03-25' },
  { id: '7', name: null, price: -0.25, day: '2024-01-02' },
];
const withDays = (first, second) => CLEAN.replace('2024-03-25', first).replace('2024-01-02', second);

async function rowsOf(content, options) {
  const path = newPath();
  await write(path, content, options);
  return readValues(path);
}

it.each([
  ['nothing odd', CLEAN],
  ['a byte-order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  [
    'semicolons and decimal commas',
    'id;name;price;day\n007;"Zoë, ""Z""";1.234,50;25.03.2024\n7;;-0,25;02.01.2024\n',
  ],
  ['a negative amount in brackets', CLEAN.replace('-0.25', '(0.25)')],
  ['a trailing minus', CLEAN.replace('-0.25', '０.２５-')],
  ['tabs', CLEAN.replace(/,(?! )/g, '\t')],
  ['a header in capitals', CLEAN.replace(/.*/, (header) => header.toUpperCase())],
  ['a title and empty rows', `Sales of "2024,,,\n\n${CLEAN.replaceAll('\n', '\n,,,\n\n')}`],
  ['the month first', withDays('3/25/2024', '1/2/2024')],
  ['weekdays and ordinals', withDays('"Monday, 25th March 2024"', '02-JAN-2024')],
  ['months by name', withDays('25 Mar 2024', '"January 2, 2024"')],
])('reads a CSV file with %s', async (_, content) => {
  expect(await rowsOf(content)).toEqual(ROWS);
});

it.each([
  [
    withDays('03/04/2024', '01/02/2024'),
    /line 2\. The column day: "03\/04\/2024" can be day first or month first/,
  ],
  [withDays('25/03/24', '02/01/24'), /years have two digits/],
  ['id;n\n1;1,234\n', /"1,234" may have a decimal comma or not/],
  [Buffer.from(CLEAN, 'latin1'), /not text in utf-8/],
  [CLEAN.replace('-0.25,', ''), /line 3\. It has 3 of the header's 4 cells/],
  [`${CLEAN}8,"open,1,2024-01-01\n`, /A quote is never closed/],
  [CLEAN.replace('\n7,', '\n,'), /line 3\. .*id/],
  [CLEAN.replace('id,', 'code,'), /no line names the key id/],
  [CLEAN.replace('name', 'Price'), /are the same column/],
  [`${CLEAN}Total,,1234.25,\n`, /line 4\. It looks like a row of totals/],
  [`${CLEAN}Total,,1234.25,\nPrinted on Monday,,,\n`, /line 4\. It looks like a row of totals/],
  ['id,v,w\n1,"a,1\n2,"b",2\n3,"c",3\n', /from line 2 on\. A quote is not closed at the end of its cell/],
  ['id,v\n1,"say \\"hi\\""\n', /from line 2 on\. .*write a quote twice/],
  [
    'id,first,last\nA1,Ann,Lee\nid,last,first\nB2,Kim,Bob\n',
    /line 3\. It repeats the header in another order/,
  ],
  ['id;n\n1;1.234\n', /"1.234" may have a decimal comma or not/],
  ['id,n\n1,5\n2,#DIV/0!\n', /line 3\. The column n: "#DIV\/0!" is not a number.*--column n:string/],
  ['id,n\n1,#VALUE!\n2,#REF!\n3,5\n', /line 2\. .*is not a number/],
  ['id,n\n1,5\n2,6\n3,12 kg\n', /line 4\. .*"12 kg" is not a number/],
  ['id;n\n1;1,5\n2;2.5\n3;3.5\n', /line 3\. .*"2.5" is not a number/],
  ['id,day\n1,2024-01-01\n2,2024-02-30\n3,2024-03-01\n', /line 3\. .*"2024-02-30" is not a date/],
  ['id,day\n1,13/01/2024\n2,01/25/2024\n', /line 3\. .*is not a date/],
  ['id,paid\n1,true\n2,FALSE\n3,partly\n', /line 4\. .*is not true or false/],
  ['id\n1\n1.23457E+11\n', /line 3\. .*has lost digits/],
  ['id\n1\n1.0\n', /line 3\. .*spelt otherwise/],
  ['[{"id": 1}]', /is one JSON array/],
  ['{"id": 1}\n{"id": 2\n', /line 2\. .*JSON/],
  ['\n', /is empty/],
])('names what is wrong or unclear in file %#', async (content, cause) => {
  await expect(rowsOf(content)).rejects.toThrow(cause);
});

it('keeps numbers as numbers beside infinities, and keys that were saved with a fraction', async () => {
  const path = newPath();
  await write(path, 'id,n,word\n1001.0,1.5,Nan\n1002.0,inf,7\n1003.0,-inf,Inf\n1004.0,nan,x\n');
  await write(path, 'id,n,word\n1001,2,Nan\n');
  expect(await readValues(path)).toEqual([
    { id: 1001, n: 2, word: 'Nan' },
    { id: 1002, n: 'Infinity', word: '7' },
    { id: 1003, n: '-Infinity', word: 'Inf' },
    { id: 1004, n: 'NaN', word: 'x' },
  ]);
});

it('keeps quotes that are part of a cell', async () => {
  const rows = await rowsOf('id,v\n1,5" disk\n2,"Big" deal\n3,"""a""\nb\\"""\n');
  expect(rows.map(({ v }) => v)).toEqual(['5" disk', '"Big" deal', '"a"\nb\\"']);
});

it.each([
  ['2024-01-01T12:00:00+02:00', '2024-01-01T11:00:00Z', { kind: 'timestamp', unit: 'micros' }],
  ['2024-01-01T11:00:00Z', '2024-01-01T11:00:00.5Z', { kind: 'timestamp', unit: 'micros' }],
  ['9', '10', { kind: 'long' }],
])('does not let %s beat %s as text, unless it is told to', async (older, newer, type) => {
  const content = `{"id": 1, "ts": "${older}", "v": "old"}\n{"id": 1, "ts": "${newer}", "v": "new"}`;
  const as = (type) => rowsOf(content, { ordering: 'ts', columns: [{ name: 'ts', type }] });
  await expect(rowsOf(content, { ordering: 'ts' })).rejects.toThrow(`"${older}" would win over "${newer}"`);
  expect([await as(type), await as({ kind: 'string' })]).toMatchObject([[{ v: 'new' }], [{ v: 'old' }]]);
});

const MISORDERED_AS_TEXT = [
  ['9', '10'],
  ['10', '9'],
  ['2024-01-01T11:00:00Z', '2024-01-01T11:00:00.5Z'],
  ['2024-01-01 11:00:00', '2024-01-01T12:00+02:00'],
  ['2024-9-30', '2024-10-01'],
];

it.each(sampleOf(MISORDERED_AS_TEXT, 2, 'stored text'))(
  'refuses to order a stored %s against %s as text, but takes it for another key',
  async (stored, next) => {
    const path = newPath();
    await write(path, [{ id: 1, ts: stored }], { ordering: 'ts' });
    await expect(write(path, [{ id: 1, ts: next }])).rejects.toThrow(/The ordering field ts is text/);
    await write(path, [{ id: 2, ts: next }]);
    expect((await readValues(path)).map(({ ts }) => ts).sort()).toEqual([stored, next].sort());
  },
);

it('takes respelt keys and mixed cells as text only when told to', async () => {
  const path = newPath();
  const asText = (name) => ({ columns: [{ name, type: { kind: 'string' } }] });
  await write(path, 'id,n\n007,5\n1001,#DIV/0!\n', asText('n'));
  await expect(write(path, 'id,n\n1001.0,6\n')).rejects.toThrow(/line 2\. .*saved with a fraction/);
  await write(path, 'id,n\n1.0,6\n', asText('id'));
  expect((await readValues(path)).map(({ id, n }) => `${id} ${n}`).sort()).toEqual([
    '007 5',
    '1.0 6',
    '1001 #DIV/0!',
  ]);
});

it('takes an option for what a file leaves open', async () => {
  const content = Buffer.from('id;n;day\né;1,234;01/02/2024\n', 'latin1');
  expect(await rowsOf(content, { encoding: 'windows-1252', dateOrder: 'mdy', decimalMark: ',' })).toEqual([
    { id: 'é', n: 1.234, day: '2024-01-02' },
  ]);
});

it('keeps longs and nested values of JSON Lines, and adds a column that comes later', async () => {
  const content =
    '\uFEFF{"id": "01", "big": 9007199254740993}\r\n\r\n{"id": "1", "big": null, "tags": [{"a": true}]}';
  expect(await rowsOf(content)).toEqual([
    { id: '01', big: '9007199254740993n', tags: null },
    { id: '1', big: null, tags: [{ a: true }] },
  ]);
});

it("keeps Parquet's types", async () => {
  const [file, path] = [fileOf(''), newPath()];
  const connection = await (await DuckDBInstance.create()).connect();
  await connection.run(`COPY (SELECT '01' AS id, 9007199254740993 AS big, 1234567890123456789.01::DECIMAL(21,2) AS price,
    TIMESTAMP '1969-12-31 23:59:59.999999' AS "at", '\\xFF'::BLOB AS raw, [{'a': DATE '2024-02-29'}] AS list) TO '${file}' (FORMAT parquet)`);
  connection.closeSync();
  await writeFile(path, file, { ...NO_LOCK, key: ['id'] });
  expect(await readValues(path)).toEqual([
    {
      id: '01',
      big: '9007199254740993n',
      price: '1234567890123456789.01',
      at: '1969-12-31T23:59:59.999999Z',
      raw: '/w==',
      list: [{ a: '2024-02-29' }],
    },
  ]);
});

it("matches a table's columns in any case, and refuses a file that would empty one", async () => {
  const path = newPath();
  await write(path, CLEAN);
  await expect(write(path, 'id,name\n7,Al\n')).rejects.toThrow(/lacks price, day/);
  await write(path, 'Day,ID,Price,Name\n2024-01-02,7,3,Al\n');
  expect(await readValues(path)).toEqual([ROWS[0], { ...ROWS[1], name: 'Al', price: 3 }]);
});
