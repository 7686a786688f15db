import { expect, it, vi } from 'vitest';
import { duckdb } from '../src/duckdb/api.ts';
import { Workbench } from '../src/duckdb/workbench.ts';

const MIB = 2 ** 20;
const STATE = `SELECT current_setting('threads')::INTEGER, current_setting('memory_limit'),
  (SELECT count(*)::INTEGER FROM duckdb_tables()), (SELECT sum(memory_usage_bytes) < ${MIB} FROM duckdb_memory()),
  java_text(0.1::FLOAT, true)`;

async function onBench(options, work) {
  const bench = await Workbench.open({ memoryBytes: 200 * MIB, ...options });
  try {
    return await work(bench);
  } finally {
    await bench.close();
  }
}

const fill = (bench, rows) =>
  bench.run('fill', `CREATE TEMP TABLE t AS SELECT hash(range) AS n FROM range(${rows})`);

const BEFORE = {
  'made a table': (bench) => fill(bench, 1e6),
  'left a stream unread': async (bench) => {
    await fill(bench, 1e6);
    await bench.stream('read', 'FROM t').next();
  },
  failed: (bench) => expect(bench.run('fail', "SELECT error('no')")).rejects.toThrow('Cannot fail'),
  spilled: (bench) => fill(bench, 4e6),
};

it.each(Object.keys(BEFORE))(
  'has its own settings, and can spill, after a workbench that %s',
  async (name) => {
    await onBench({ memoryBytes: 24 * MIB }, BEFORE[name]);
    await onBench({ memoryBytes: 20 * MIB, threads: 2 }, async (bench) => {
      expect(await bench.run('look', STATE)).toEqual([[2, '20.0 MiB', 0, true, '0.1']]);
      await fill(bench, 4e6);
      expect(await bench.run('look', 'SELECT count(*) > 0 FROM duckdb_temporary_files()')).toEqual([[true]]);
    });
  },
);

it('shares its DuckDB with no other, even after one was closed twice', async () => {
  const mark = "SELECT current_setting('default_null_order')";
  const first = await Workbench.open({ memoryBytes: 200 * MIB });
  await first.close();
  await first.close();
  await onBench({}, async (one) => {
    const usual = await one.run('look', mark);
    await one.run('mark', "SET GLOBAL default_null_order = 'nulls_first'");
    expect(await onBench({}, (other) => other.run('look', mark))).toEqual(usual);
    await one.run('mark', 'RESET GLOBAL default_null_order');
  });
});

it('starts no DuckDB while one is spare', async () => {
  await onBench({}, () => undefined);
  const create = vi.spyOn(duckdb.DuckDBInstance, 'create');
  await onBench({}, (bench) => fill(bench, 10));
  await onBench({}, (bench) => fill(bench, 10));
  expect(create).not.toHaveBeenCalled();
});
