import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { PGlite } from '@electric-sql/pglite';
import { writerSchema, writerSignsSchema } from '@laketender/contracts/writers';
import { expect, it, onTestFinished } from 'vitest';

const MIGRATIONS = fileURLToPath(new URL('../../../prisma/migrations', import.meta.url));
const LOCK = { provider: 'filesystem' };

it('keeps served tables served, and what was known of their writers', async () => {
  const db = await PGlite.create();
  onTestFinished(() => db.close());
  const names = readdirSync(MIGRATIONS)
    .filter((name) => /^\d/.test(name))
    .sort();
  const first = names.findIndex((name) => name.endsWith('_writer_profile'));
  const apply = async (some) => {
    for (const name of some) await db.exec(readFileSync(`${MIGRATIONS}/${name}/migration.sql`, 'utf8'));
  };
  await apply(names.slice(0, first));
  const writer = { engine: 'kafka-connect', index: 'blom' };
  for (const [name, profile, overrides, lock, isFlink] of [
    ['served', 'olap', {}, LOCK, true],
    ['served by an override', 'observe', { cleaning: { enabled: true } }, LOCK, false],
    ['watched', 'observe', {}, LOCK, false],
    ['without a lock', 'olap', {}, null, false],
  ]) {
    await db.query(
      `INSERT INTO tables (id, name, path, profile, overrides, pool, lock, writer, facts, observation, "observedAt", "nextObservationAt")
      VALUES (gen_random_uuid(), $1, $1, $2, $3, 'default', $4, $5, $6, '{}', now(), now())`,
      [name, profile, overrides, lock, writer, { hasBuckets: true, isFlink }],
    );
  }
  await apply(names.slice(first));

  const { rows } = await db.query('SELECT * FROM tables ORDER BY name');
  expect(
    rows.map((row) => [row.writerEvidence, writerSignsSchema.parse(row.facts.writerSigns)]),
  ).toMatchObject([
    ['served-before', { engine: 'flink', hasBuckets: true }],
    ['served-before', { engine: null }],
    [null, {}],
    [null, {}],
  ]);
  expect(writerSchema.parse(rows[0].writer)).toEqual(writer);
});
