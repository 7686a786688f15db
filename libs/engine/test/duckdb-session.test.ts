import { expect, it, vi } from 'vitest';
import { duckdb } from '../src/duckdb/api.ts';
import { DuckDbSession } from '../src/duckdb/session.ts';

const MIB = 2 ** 20;
const STATE = `SELECT current_setting('threads')::INTEGER, current_setting('memory_limit'),
  (SELECT count(*)::INTEGER FROM duckdb_tables()), (SELECT sum(memory_usage_bytes) < ${MIB} FROM duckdb_memory()),
  java_text(0.1::FLOAT, true)`;

async function onSession(options, work) {
  const db = await DuckDbSession.open({ memoryBytes: 200 * MIB, ...options });
  try {
    return await work(db);
  } finally {
    await db.close();
  }
}

const fill = (db, rows) =>
  db.run('fill', `CREATE TEMP TABLE t AS SELECT hash(range) AS n FROM range(${rows})`);

const BEFORE = {
  'made a table': (db) => fill(db, 1e6),
  'left a stream unread': async (db) => {
    await fill(db, 1e6);
    await db.stream('read', 'FROM t').next();
  },
  failed: (db) => expect(db.run('fail', "SELECT error('no')")).rejects.toThrow('Cannot fail'),
  spilled: (db) => fill(db, 4e6),
};

it.each(Object.keys(BEFORE))('has its own settings, and can spill, after a session that %s', async (name) => {
  await onSession({ memoryBytes: 24 * MIB }, BEFORE[name]);
  await onSession({ memoryBytes: 20 * MIB, threads: 2 }, async (db) => {
    expect(await db.run('inspect', STATE)).toEqual([[2, '20.0 MiB', 0, true, '0.1']]);
    await fill(db, 4e6);
    expect(await db.run('inspect', 'SELECT count(*) > 0 FROM duckdb_temporary_files()')).toEqual([[true]]);
  });
});

it('shares its DuckDB with no other, even after one was closed twice', async () => {
  const mark = "SELECT current_setting('default_null_order')";
  const first = await DuckDbSession.open({ memoryBytes: 200 * MIB });
  await first.close();
  await first.close();
  await onSession({}, async (one) => {
    const usual = await one.run('inspect', mark);
    await one.run('mark', "SET GLOBAL default_null_order = 'nulls_first'");
    expect(await onSession({}, (other) => other.run('inspect', mark))).toEqual(usual);
    await one.run('mark', 'RESET GLOBAL default_null_order');
  });
});

it('starts no DuckDB while one is spare', async () => {
  await onSession({}, () => undefined);
  const create = vi.spyOn(duckdb.DuckDBInstance, 'create');
  await onSession({}, (db) => fill(db, 10));
  await onSession({}, (db) => fill(db, 10));
  expect(create).not.toHaveBeenCalled();
});
