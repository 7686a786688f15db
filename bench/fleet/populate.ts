import { join } from 'node:path';
import { setImmediate as letOthersRun } from 'node:timers/promises';
import type { NewJobBody } from '@laketender/contracts/job-requests';
import { expect } from 'vitest';
import type { Client } from '../../testing/service/client.ts';
import { eventually } from '../../testing/service/program.ts';
import type { Fixture } from './fixture.ts';
import { POLICIES, PROFILES, type Member } from './layout.ts';
import { note } from './report.ts';
import { copyJobs, copyTables } from './seed.ts';
import { settings } from './settings.ts';
import type { Stage } from './stage.ts';

const SAMPLE_JOBS: NewJobBody[] = [
  { service: 'compaction', dryRun: true },
  { service: 'compaction' },
  { service: 'cleaning', keepVersions: 1 },
  { service: 'archival', keepMin: 2, keepMax: 3 },
];

/**
 * Puts the tables on disk and in the database, with their history of jobs. One table of each kind is registered, and
 * one job of each service is run. The other rows are copies of theirs.
 */
export async function populate(stage: Stage, fixture: Fixture, members: Member[]): Promise<void> {
  const { client } = await stage.start();
  for (const [name, settings] of Object.entries(PROFILES))
    await client.expecting(200, 'PUT', `/profiles/${name}`, { settings });
  const models = Object.keys(POLICIES).map((kind) => members.find((each) => each.kind === kind)!);
  const others = members.filter((member) => !models.includes(member));
  for (const { path } of models) fixture.copyTo(path);
  await register(stage, client, models);
  const sampleId = await runSampleJobs(client, fixture, join(stage.root, 'sample'));
  await stage.stop();

  await Promise.all([copyFiles(fixture, others), fillDatabase(stage, models, others, sampleId)]);
}

async function fillDatabase(
  { db }: Stage,
  models: Member[],
  others: Member[],
  sampleId: string,
): Promise<void> {
  await copyTables(db, models, others, settings.FLEET_QUIET_MINUTES);
  note('The tables are in the database.');
  await copyJobs(db, sampleId, settings.FLEET_JOBS);
  note('The jobs are in the database.');
  await db.query('DELETE FROM tables WHERE id = $1', [sampleId]);
  await db.query('DELETE FROM job_tallies; DELETE FROM task_leases');
  // The rows were copied with triggers off.
  await db.query('CALL recount_fleet_totals()');
  await db.query('VACUUM ANALYZE');
  await db.query('CHECKPOINT');
}

async function copyFiles(fixture: Fixture, members: Member[]): Promise<void> {
  for (const { path } of members) {
    fixture.copyTo(path);
    await letOthersRun();
  }
  note('The tables are on disk.');
}

async function register(stage: Stage, client: Client, members: Member[]): Promise<void> {
  for (const { kind, name, path, tags, owner } of members)
    await client.register({ ...POLICIES[kind], name, path, tags, owner });
  await eventually(async () =>
    expect(await stage.count(`table_schedules WHERE decisions::text = '[]'`)).toBe(0),
  );
}

async function runSampleJobs(client: Client, fixture: Fixture, path: string): Promise<string> {
  fixture.copyTo(path);
  const table = await client.register({ path, lock: { provider: 'filesystem' } });
  for (const request of SAMPLE_JOBS) {
    expect(await client.run(table, request)).toMatchObject({ state: 'succeeded' });
    fixture.commitTo(path);
  }
  return table.id;
}
