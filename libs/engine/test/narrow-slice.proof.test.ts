import { LocalStorage } from '@laketender/storage/local/local-storage';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished } from 'vitest';
import { sampleOf, SEED } from '../../../testing/proof/form.ts';
import { Random } from '../../../testing/proof/random.ts';
import { caseOf, copyOfTable, TABLES } from '../../../testing/tables.ts';
import { DuckDbSession } from '../src/duckdb/session.ts';
import { columnName, parquetScan } from '../src/duckdb/sql.ts';
import { fetchChecked } from '../src/merge/inputs.ts';
import { relationOf } from '../src/read/relation-of.ts';

/** The table passes for a remote one, so its base files are copied with holes. */
async function opened(name) {
  const storage = Object.assign(new LocalStorage(copyOfTable(name)), { isRemote: true });
  const relation = await relationOf(await openTable(storage), { kind: 'snapshot' });
  const db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
  onTestFinished(() => db.close());
  return { ...relation, storage, db };
}

const READABLE = TABLES.filter((name) => !caseOf(name).refused);
const ALWAYS = ['v9_mor_payload_postgres', 'v9_mor_evolved_nested', 'v9_mor_no_meta_fields'];

it.each([...new Set([...ALWAYS, ...sampleOf(READABLE, 3, 'narrow reads')])])(
  'reads some columns of %s as a read of all does',
  async (name) => {
    const { fields, parts, db } = await opened(name);
    const random = new Random(`${SEED} ${name}`);
    for (const part of random.shuffled(parts).slice(0, 2)) {
      for (const count of [0, 3]) {
        const chosen = random.shuffled([...fields.keys()]).slice(0, count);
        const columns = chosen.map((position) => fields[position].name);
        const valuesOf = async (rows) =>
          (
            await db.run(
              'read',
              `SELECT [1, ${chosen
                .map(columnName)
                .map((each) => `hash(${each})`)
                .join()}]::VARCHAR FROM (${rows})`,
            )
          )
            .flat()
            .sort();
        const all = await valuesOf(await part.rows(db));

        expect(await valuesOf(await part.rows(db, { columns })), columns.join()).toEqual(all);
        const first = await part.someRows(db, 2, columns);
        if (first) expect(all, columns.join()).toEqual(expect.arrayContaining(await valuesOf(first)));
      }
    }
  },
);

it('fails a statement that reads a column which was not named', async () => {
  const { fields, parts, db } = await opened('v9_cow_small_files');
  const rows = await parts[0].rows(db, { columns: [fields[0].name] });

  for (const use of ['count(c5)', 'max(c5 IS NULL)'])
    await expect(db.run('read', `SELECT ${use} FROM (${rows})`)).rejects.toThrow(
      `the column ${fields[5].name} was not fetched`,
    );
});

it('fails a statement that reads a hole of a copy', async () => {
  const { fields, parts, db, storage } = await opened('v9_cow_small_files');
  const { base } = await parts[0].prepare();
  const { file } = await fetchChecked(db, storage, base.path, ({ column }) => column === 0);
  const valuesOf = (position) =>
    db.run('read', `SELECT ${columnName(position)} FROM ${parquetScan([file], fields.length)}`);

  expect(await valuesOf(0)).toHaveLength(base.rows);
  const outcomes = [];
  for (let position = 1; position < fields.length; position++)
    outcomes.push(
      await valuesOf(position).then(
        () => fields[position].name,
        () => 'failed',
      ),
    );
  expect(new Set(outcomes)).toEqual(new Set(['failed']));
});
