import { runQuery } from '@laketender/query/run-query';
import { expect, it } from 'vitest';
import { Minio } from '../../testing/storage/minio.ts';
import { sortedRow, sortedTable, upsert, withTraffic } from '../../testing/storage/sorted-table.ts';
import { printHeading } from './figures.ts';

const ROWS = 400_000;
const QUERIES = {
  'Every column': 'SELECT max(COLUMNS(*)) FROM t',
  'One narrow column': 'SELECT sum(amount) FROM t',
  'Every column of one day in 400': 'FROM t WHERE day = 200',
  'A preview of 100 rows': 'FROM t LIMIT 100',
};
const minio = Minio.forThisFile();

it('counts the bytes and the S3 requests of queries', async () => {
  const location = await minio.upload(await sortedTable(ROWS));
  const lookUp = (names: string[]) => Promise.resolve(names.map(() => ({ location })));
  const options = { lookUp, maxRows: 10_000, maxBytes: 2 ** 24 };
  for (const state of ['without logs', 'with a log']) {
    printHeading(`Queries of one sorted file of ${ROWS.toLocaleString('en')} rows on S3, ${state}`);
    for (const [name, sql] of Object.entries(QUERIES)) {
      const { result, bytes, requests } = await withTraffic(minio, () => runQuery(sql, options));
      expect(result.rows.length).toBeGreaterThan(0);
      console.log(
        `  ${name.padEnd(34)}${(bytes / 2 ** 20).toFixed(1).padStart(8)} MiB${String(requests).padStart(6)} requests`,
      );
    }
    await upsert(
      location,
      Array.from({ length: ROWS / 1000 }, (_, i) => ({ ...sortedRow(i * 1000), ts: 2 })),
    );
  }
});
