import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import type { Member } from './layout.ts';

const HISTORY = `interval '29 days 23 hours'`;

/** Gives each of `others` the rows of the model of its kind. The tables' files are the same, so all of them hold. */
export async function copyTables(db: pg.Pool, models: Member[], others: Member[]): Promise<void> {
  const copies = JSON.stringify(
    others.map(({ kind, name, path, tags, owner }) => {
      const id = randomUUID();
      const model = models.find((each) => each.kind === kind)!.name;
      return { model, own: { id, tableId: id, name, path, tags, owner } };
    }),
  );
  for (const relation of [
    'tables',
    'table_observations',
    'table_schedules',
    'table_diagnoses',
    'table_versions',
    'table_samples',
  ]) {
    await db.query(
      `INSERT INTO ${relation} SELECT copy.*
       FROM jsonb_to_recordset($1) AS copies (model text, own jsonb)
         JOIN tables AS model ON model.name = copies.model
         JOIN ${relation} AS original ON original.${relation === 'tables' ? 'id' : '"tableId"'} = model.id,
         jsonb_populate_record(original, own) AS copy`,
      [copies],
    );
  }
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

/** Leaves the fleet as after a restart, with each routine anywhere in its period. */
export async function spreadRoutines(db: pg.Pool, written: Member[], quietMinutes: number): Promise<void> {
  await db.query(
    `WITH quiet AS (SELECT id, CASE WHEN name = ANY ($1) THEN 0 ELSE $2::float8 END AS minutes FROM tables),
     changed AS (UPDATE table_observations SET "changedAt" = now() - minutes * interval '1 minute' FROM quiet WHERE "tableId" = id)
     UPDATE table_schedules SET
       "nextObservationAt" = now() + random() * least(greatest(minutes / 10, 0.5), 5) * interval '1 minute',
       "nextDecisionAt" = now() + random() * interval '1 hour', "eventDue" = false
     FROM quiet WHERE "tableId" = id`,
    [written.map(({ name }) => name), quietMinutes],
  );
  await db.query(`
    UPDATE table_diagnoses SET "quickCheckAt" = now() - random() * interval '30 minutes',
      "nextFullCheckAt" = now() + random() * interval '6 hours', "isFullCheckRequested" = false`);
}
