import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LaketenderError } from '@laketender/common/errors';
import { parseSchema } from '@laketender/table-format/avro/table-schema';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { FINISH_FILE, finishFile } from '../src/base-file/finish-file.ts';
import { finishOnFreeThread } from '../src/base-file/finishers.ts';
import { DuckDbSession } from '../src/duckdb/session.ts';
import { onThread } from '../src/threads/pool.ts';

let db, staged;

beforeAll(async () => {
  db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
  staged = db.newFile();
  await db.run(
    'stage',
    `COPY (SELECT if(n = 149000, NULL, repeat(md5(n::VARCHAR), 4)) AS s0 FROM range(150000) t(n)) TO '${staged}'
     (COMPRESSION uncompressed, PARQUET_VERSION v1)`,
  );
  expect(statSync(staged).size).toBeGreaterThan(16 * 2 ** 20);
});
afterAll(() => db.close());

function target(type = ['null', 'string']) {
  const avro = JSON.stringify({ type: 'record', name: 'r', fields: [{ name: 'note', type }] });
  const schema = parseSchema(avro, 'a test');
  return { name: 'f', path: join(scratchFolder(), 'f'), schema, codec: 'GZIP', hasKeys: false };
}

it('writes the same bytes on another thread, and again on the one that it kept', async () => {
  const [here, ...others] = [target(), target(), target()];
  const expected = await finishFile(staged, here);

  for (const other of others) {
    expect(await onThread(FINISH_FILE, { stagedPath: staged, target: other }, { threads: 1 })).toEqual(
      expected,
    );
    expect(readFileSync(other.path).equals(readFileSync(here.path))).toBe(true);
  }
});

it('raises the same error on any thread', async () => {
  const targets = [target('string'), target('string')];
  const outcomes = await Promise.allSettled(targets.map((each) => finishOnFreeThread(staged, each)));

  for (const { reason } of outcomes) {
    expect(reason).toBeInstanceOf(LaketenderError);
    expect(reason.message).toBe('A row has a null in note, where the schema allows none.');
  }
});

it('stops every thread when it is cancelled', async () => {
  const [cancel, reason] = [new AbortController(), new Error('cancelled')];
  const finishing = [target(), target()].map((each) => finishOnFreeThread(staged, each, cancel.signal));
  cancel.abort(reason);

  expect(await Promise.allSettled(finishing)).toEqual(Array(2).fill({ status: 'rejected', reason }));
});
