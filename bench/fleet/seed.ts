import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import { WRITTEN, type Member } from './layout.ts';

const HISTORY = `interval '29 days 23 hours'`;

/** It also leaves foreign keys unchecked. */
const WITHOUT_TRIGGERS = 'SET session_replication_role = replica';

const TABLE_ROWS = [
  'tables',
  'table_observations',
  'table_schedules',
  'table_diagnoses',
  'table_versions',
  'table_samples',
];

/**
 * Gives each of `others` the rows of the model of its kind. The tables' files are the same, so all of them hold. The
 * fleet is left as after a restart, with each routine anywhere in its period.
 */
export async function copyTables(
  db: pg.Pool,
  models: Member[],
  others: Member[],
  quietMinutes: number,
): Promise<void> {
  const copies = others.map(({ kind, name, path, tags, owner }, n) => ({
    model: models.find((each) => each.kind === kind)!.name,
    id: orderedId(n),
    name,
    path,
    tags,
    owner,
    minutes: WRITTEN.includes(kind) ? 0 : quietMinutes,
  }));
  const client = await db.connect();
  try {
    await client.query(WITHOUT_TRIGGERS);
    await client.query(
      `CREATE TEMPORARY TABLE copies AS SELECT copy.*, tables.id AS "modelId"
       FROM json_to_recordset($1) AS copy (model text, id uuid, name text, path text, tags text[], owner text, minutes float8)
         JOIN tables ON tables.name = model ORDER BY copy.id`,
      [JSON.stringify(copies)],
    );
    for (const relation of TABLE_ROWS) await copyRows(client, relation);
  } finally {
    client.release(true);
  }
}

/** The SQL for each column in which a copy differs from its model. */
const OWN_VALUES: Record<string, string> = {
  id: 'copies.id',
  tableId: 'copies.id',
  name: 'copies.name',
  path: 'copies.path',
  tags: 'copies.tags',
  owner: 'copies.owner',
  changedAt: `now() - minutes * interval '1 minute'`,
  nextObservationAt: `now() + random() * least(greatest(minutes / 10, 0.5), 5) * interval '1 minute'`,
  nextDecisionAt: `now() + random() * interval '1 hour'`,
  eventDue: 'false',
  quickCheckAt: `now() - random() * interval '30 minutes'`,
  nextFullCheckAt: `now() + random() * interval '6 hours'`,
  isFullCheckRequested: 'false',
};

async function copyRows(client: pg.PoolClient, relation: string): Promise<void> {
  const { fields } = await client.query(`SELECT * FROM ${relation} LIMIT 0`);
  const values = fields.map(({ name }) => OWN_VALUES[name] ?? `original."${name}"`);
  await client.query(`
    INSERT INTO ${relation} SELECT ${values.join(', ')} FROM copies, LATERAL (
      SELECT * FROM ${relation} WHERE ${relation === 'tables' ? 'id' : '"tableId"'} = "modelId" OFFSET 0) AS original`);
}

/** A version 7 UUID, as a table gets at its registration. */
function orderedId(n: number): string {
  const time = (2 ** 40 + n * 1000).toString(16).padStart(12, '0');
  return `${time}700080${randomBytes(7).toString('hex')}`;
}

/**
 * Spreads copies of the sample table's jobs over the tables, and over the 30 days for which jobs are kept. One in a
 * hundred is a dry run, one in ten did not succeed, and they took from 0.2 s to 10 minutes. They are stored in
 * the order of their times, as real ones are.
 */
export async function copyJobs(db: pg.Pool, sampleId: string, count: number): Promise<void> {
  const { rows: indexes } = await db.query<{ name: string; definition: string }>(
    `SELECT indexname AS name, indexdef AS definition FROM pg_indexes WHERE tablename = 'jobs' AND indexname <> 'jobs_pkey'`,
  );
  for (const { name } of indexes) await db.query(`DROP INDEX "${name}"`);
  await db.query(`
    SET LOCAL session_replication_role = replica;
    SELECT setseed(0);
    WITH owners AS MATERIALIZED (
      SELECT array_agg(id) AS ids FROM tables WHERE id <> '${sampleId}'
    ), samples AS MATERIALIZED (
      SELECT * FROM jobs WHERE "tableId" = '${sampleId}'
    ), drawn AS (
      SELECT n, ((SELECT ids FROM owners))[1 + n % (SELECT cardinality(ids) FROM owners)] AS owner,
        random() AS what, random() AS how,
        now() - interval '15 minutes' - ${HISTORY} * (1 - n::float8 / ${count}) AS at,
        interval '200 milliseconds' * 3000 ^ (random() ^ 2) AS took
      FROM generate_series(1, ${count}) AS n
    )
    INSERT INTO jobs (id, "tableId", service, "dryRun", request, pool, "requestedBy", "idempotencyKey", state, reason,
      result, baseline, cause, "eventDue", attempts, "createdAt", "startedAt", "finishedAt")
    SELECT (lpad(to_hex((date_part('epoch', at) * 1000)::bigint), 12, '0') || '70008' || lpad(to_hex(n), 15, '0'))::uuid,
      owner, service, "dryRun", request, pool, 'the scheduler', 'laketender:after:' || md5(n::text),
      CASE WHEN how < 0.9 THEN state WHEN how < 0.97 THEN 'skipped' WHEN how < 0.998 THEN 'failed' ELSE 'cancelled' END,
      reason, CASE WHEN how < 0.9 THEN result END, baseline, cause, false, 1,
      at, at + interval '1 second', at + interval '1 second' + took
    FROM drawn, LATERAL (
      SELECT * FROM samples WHERE "dryRun" = (what < 0.01)
        AND service = CASE WHEN what < 0.55 THEN 'compaction' WHEN what < 0.9 THEN 'cleaning' ELSE 'archival' END
      LIMIT 1) AS sample`);
  await Promise.all(indexes.map(({ definition }) => db.query(definition)));
}
