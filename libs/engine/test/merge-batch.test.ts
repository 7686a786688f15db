import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished } from 'vitest';
import { inLongForm, IS_LONG, sampleOf } from '../../../testing/proof/form.ts';
import { caseOf, copyOfTable, TABLES } from '../../../testing/tables.ts';
import { DuckDbSession } from '../src/duckdb/session.ts';
import { columnName } from '../src/duckdb/sql.ts';
import { batchesOf, mergeBatch } from '../src/merge/merge-batch.ts';
import { mergeSlice } from '../src/merge/merge-slice.ts';
import { prepareSlice } from '../src/merge/prepare-slice.ts';
import { shapeOf } from '../src/merge/table-shape.ts';

/** A table's slices with logs, and of each a twin with half of its log and one with the other half. */
async function twinsIn(name) {
  const table = await openTable(copyOfTable(name));
  const slices = await latestSlices(table);
  const shape = await shapeOf(table, slices);
  const prepared = await Promise.all(slices.map((slice) => prepareSlice(shape, slice)));
  const halves = ({ log, ...rest }) =>
    [0, 1].map((half) => ({ ...rest, log: { ...log, blocks: log.blocks.filter((_, n) => n % 2 === half) } }));
  const all = prepared.flatMap((each) => (each.log ? [each, ...halves(each)] : []));
  return { shape, twins: all.filter(({ log }) => log.blocks.length > 0) };
}

it.each([6, ...inLongForm(8), 9])(
  'merges slices that share keys in a batch as it does alone, on version %i',
  async (version) => {
    const db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
    onTestFinished(() => db.close());
    const names = TABLES.filter((name) => name.startsWith(`v${version}_mor_`) && !caseOf(name).refused);
    let batched = 0;
    for (const name of sampleOf(names, 5, 'batches')) {
      const { shape, twins } = await twinsIn(name);
      const values = [...shape.schema.fields.map((_, i) => columnName(i)), 'change'].join(', ');
      const contentOf = async ({ rows, logEvents }) => [
        logEvents,
        ...(await db.run('read', `SELECT CAST(row(${values}) AS VARCHAR) FROM (${rows}) ORDER BY 1`)),
      ];
      for (const batch of batchesOf(twins.slice(0, 6)).filter(({ length }) => length > 1)) {
        const [together, alone] = [[], []];
        const merged = await mergeBatch(db, shape, batch);
        for (const [i, rows] of (await merged.rowsOfSlices()).entries())
          together.push(await contentOf({ rows, logEvents: merged.logEvents[i] }));
        for (const slice of batch) alone.push(await contentOf(await mergeSlice(db, shape, slice)));
        expect(together, name).toEqual(alone);
        batched += batch.length;
      }
    }
    expect(batched).toBeGreaterThan(IS_LONG ? 20 : 3);
  },
);
