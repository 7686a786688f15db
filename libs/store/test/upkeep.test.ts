import { expect, it, onTestFinished } from 'vitest';
import { blankPGlite } from '../../../testing/service/blank-pglite.ts';
import { vacuumAfterWrites } from '../src/embedded/upkeep.ts';

it('frees the space of deleted rows once much has been written, and then rests', async () => {
  const db = await blankPGlite();
  onTestFinished(() => db.close());
  await db.exec('CREATE TABLE rows (n int); CHECKPOINT');
  const bytesAfterChurnOf = async (count) => {
    await db.exec(`INSERT INTO rows SELECT generate_series(1, ${count})`);
    await db.exec('DELETE FROM rows');
    await vacuumAfterWrites(db);
    return (await db.query("SELECT pg_relation_size('rows')::int AS bytes")).rows[0].bytes;
  };
  expect(await bytesAfterChurnOf(10)).toBe(8192);
  expect(await bytesAfterChurnOf(20_000)).toBe(0);
  expect(await bytesAfterChurnOf(10)).toBe(8192);
});
