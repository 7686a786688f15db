import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { writerSchema, writerSignsSchema } from '@laketender/contracts/writers';
import { expect, it, onTestFinished } from 'vitest';
import { blankPGlite } from '../../../testing/service/blank-pglite.ts';

const MIGRATIONS = fileURLToPath(new URL('../../../prisma/migrations', import.meta.url));
const LOCK = { provider: 'filesystem' };

/** A database as it was before the migration whose name ends like this, and the step that brings it up to date. */
async function databaseBefore(suffix) {
  const db = await blankPGlite();
  onTestFinished(() => db.close());
  const names = readdirSync(MIGRATIONS)
    .filter((name) => /^\d/.test(name))
    .sort();
  const first = names.findIndex((name) => name.endsWith(suffix));
  const apply = async (some) => {
    for (const name of some) await db.exec(readFileSync(`${MIGRATIONS}/${name}/migration.sql`, 'utf8'));
  };
  await apply(names.slice(0, first));
  return { db, upgrade: () => apply(names.slice(first)) };
}

it('keeps served tables served, and what was known of their writers', async () => {
  const { db, upgrade } = await databaseBefore('_writer_profile');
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
  await upgrade();

  const { rows } = await db.query('SELECT * FROM tables JOIN table_observations USING (name) ORDER BY name');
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

it("keeps every value of a table's row in one of its three, and turns each request into a flag", async () => {
  const { db, upgrade } = await databaseBefore('_tasks');
  await db.exec(`
    INSERT INTO tables (id, name, path, profile, pool, writer, observation, "observedAt", "observationError", "timelineMark",
      "changedAt", type, bytes, "logBytes", "smallFiles", "lastWriteAt", "nextObservationAt", facts, "nextDecisionAt",
      decisions, findings, health, "missesObjective", "nextJob", place, "eventDue", "upgradedFrom")
    SELECT gen_random_uuid(), name, name, 'olap', 'night', '{}', '{"a": 1}', '2001-01-01', 'error', 'mark', '2002-01-01',
      'type', 1, 2, 3, '2003-01-01', due, '{"b": 2}', due, '[4]', '[5]', 'warning', true, '{"c": 6}', 7, true, 8
    FROM (VALUES ('later', '2100-01-01'::timestamp), ('requested', 'epoch')) AS rows (name, due);
    INSERT INTO examinations ("tableId", "examinedAt", symptoms, properties, "checkedAt", diagnosis, "checkupError", "nextCheckupAt")
    SELECT id, "nextObservationAt", '[9]', 'x', '2004-01-01', '{"d": 10}', 'failed', "nextObservationAt" FROM tables;
    INSERT INTO checks (id, "tableId", name, settings, "isUnmasked", "seenWriteAt")
    SELECT id, id, 'check', '{}', false, "nextObservationAt" - interval '1 millisecond' FROM tables;
    INSERT INTO queries (id, owner, "order") VALUES (gen_random_uuid(), 'me', '{"kind": "sql", "asker": {"role": "admin"}}')`);
  const before = (await db.query('SELECT * FROM tables ORDER BY name')).rows;
  await upgrade();

  const { rows } = await db.query(`
    SELECT checks.*, tables.*, o.*, s.*, d.*, summary AS observation, error AS "observationError", rank AS place
    FROM tables JOIN table_observations AS o ON "tableId" = id JOIN table_schedules AS s USING ("tableId")
      JOIN table_diagnoses AS d USING ("tableId") JOIN checks USING ("tableId") ORDER BY tables.name`);
  const flags = (isSet) => ({
    isObservationRequested: isSet,
    isRereadRequested: isSet,
    isFullCheckRequested: isSet,
    awaitsFirstRun: isSet,
  });
  const diagnosis = {
    quickFindings: [9],
    properties: Uint8Array.of(120),
    fullCheck: { d: 10 },
    fullCheckError: 'failed',
  };
  expect(rows).toMatchObject([
    { ...before[0], ...flags(false), ...diagnosis, nextFullCheckAt: new Date('2100-01-01') },
    { id: before[1].id, ...flags(true), ...diagnosis, quickCheckAt: null, seenWriteAt: null },
  ]);
  expect(Date.now() - rows[1].nextDecisionAt).toBeGreaterThan(-1000);
  const totals = await db.query(`SELECT name || key AS name, amount::int FROM fleet_totals ORDER BY 1`);
  expect(Object.fromEntries(totals.rows.map(({ name, amount }) => [name, amount]))).toEqual({
    ...{ profileolap: 2, poolnight: 2, waitingnight: 2, healthwarning: 2, missingObjective: 2 },
    ...{ unreadable: 2, bytes: 2, logBytes: 4, smallFiles: 6 },
  });
  expect((await db.query('SELECT "order" FROM queries')).rows).toEqual([
    { order: { kind: 'sql', principal: { role: 'admin' } } },
  ]);
});
