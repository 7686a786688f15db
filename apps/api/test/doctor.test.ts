import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { REPAIRABLE } from '../../../testing/damage/repairable.ts';
import { age } from '../../../testing/damage/steps.ts';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';

const service = Deployment.forThisFile();

const DECLARED = { lock: { provider: 'filesystem' }, writer: { timezone: 'UTC', confirmed: true } };
const examinationOf = ({ id }) => service.api.get(`/tables/${id}/examination`);
const alertsOf = async ({ id }) => (await service.api.all('/alerts')).filter(({ table }) => table.id === id);
const findingOf = (table, wanted) =>
  eventually(async () => {
    const finding = (await examinationOf(table)).findings.find(({ rule }) => rule === wanted);
    expect(finding).toBeDefined();
    return finding;
  });
const freeOf = (table, wanted) =>
  eventually(async () =>
    expect((await examinationOf(table)).findings.map(({ rule }) => rule)).not.toContain(wanted),
  );

async function registered(name) {
  const path = service.copyOf(name);
  age(path, 0);
  const table = await service.api.register({ path, ...DECLARED });
  await eventually(async () => expect((await examinationOf(table)).examinedAt).not.toBeNull());
  return table;
}

it('finds a stuck plan by itself, alerts, and repairs it for an admin after a preview', async () => {
  const table = await registered('v9_mor_backlog');
  expect(await examinationOf(table)).toMatchObject({ score: 100, findings: [] });

  await REPAIRABLE['an empty clean plan'].make(table.path);
  expect(await findingOf(table, 'unreadable-instant')).toMatchObject({
    severity: 'high',
    repairable: true,
    cause: expect.any(String),
  });
  await eventually(async () => {
    expect(await alertsOf(table)).toContainEqual(
      expect.objectContaining({ finding: expect.objectContaining({ rule: 'unreadable-instant' }) }),
    );
  });
  expect((await service.api.get(`/tables/${table.id}`)).score).toBeLessThan(100);

  const issued = await service.api.expecting(201, 'POST', '/tokens', { name: 'on call', role: 'operator' });
  const operator = service.api.as(issued.token);
  const repair = { service: 'repair', rule: 'unreadable-instant' };
  const { preview } = await operator.run(table, { ...repair, dryRun: true });
  expect(preview.plans).toMatchObject([{ service: 'repair', action: expect.stringContaining('clean') }]);
  await operator.expecting(403, 'POST', `/tables/${table.id}/jobs`, repair);

  const job = await service.api.run(table, repair);
  expect(job, job.reason).toMatchObject({ state: 'succeeded', receipt: { verified: true } });
  expect(existsSync(join(table.path, job.receipt.plans[0].keptIn))).toBe(true);
  await freeOf(table, 'unreadable-instant');
  const audited = (await service.api.all('/audit')).filter(
    ({ action }) => action === 'POST /tables/{id}/jobs',
  );
  expect(audited.map(({ outcome }) => outcome)).toEqual(['succeeded', 'denied', 'succeeded']);
  expect(JSON.stringify(audited[0])).toContain('unreadable-instant');
});

it('finds an empty commit at the first look, and holds to that until the commit is put back', async () => {
  const path = service.copyOf('v9_mor_backlog');
  const timeline = join(path, '.hoodie/timeline');
  const commit = join(
    timeline,
    readdirSync(timeline).findLast((name) => name.endsWith('.deltacommit')),
  );
  const content = readFileSync(commit);
  writeFileSync(commit, '');
  utimesSync(commit, 1e9, 1e9);
  const table = await service.api.register({ path, ...DECLARED });
  await findingOf(table, 'unreadable-instant');

  const examinations = new Set();
  await eventually(async () => {
    examinations.add((await examinationOf(table)).examinedAt);
    expect(examinations.size).toBeGreaterThan(2);
  });
  expect((await examinationOf(table)).findings).toContainEqual(
    expect.objectContaining({ rule: 'unreadable-instant' }),
  );

  writeFileSync(commit, content);
  await freeOf(table, 'unreadable-instant');
});

it.runIf(IS_LONG)(
  'finds drift at a checkup, holds the services, and lets them run after the repair',
  async () => {
    const table = await registered('v8_mor_backlog');
    const rows = await readRows(table.path);
    await REPAIRABLE['a commit that the metadata table lacks'].make(table.path);
    await service.api.expecting(202, 'POST', `/tables/${table.id}/examination`);
    expect(await findingOf(table, 'metadata-drift')).toMatchObject({ severity: 'critical' });

    const overrides = {
      compaction: { deltaCommits: 1 },
      clustering: { enabled: false },
      cleaning: { enabled: false },
    };
    await service.api.expecting(200, 'PATCH', `/tables/${table.id}`, { profile: 'olap', overrides });
    expect(await service.api.all(`/tables/${table.id}/decisions`)).toContainEqual(
      expect.objectContaining({
        service: 'compaction',
        state: 'waiting',
        next: expect.stringContaining('metadata-drift'),
      }),
    );

    expect(await service.api.run(table, { service: 'repair', rule: 'metadata-drift' })).toMatchObject({
      state: 'succeeded',
    });
    await eventually(async () =>
      expect(await service.api.all(`/jobs?table=${table.id}`)).toMatchObject([
        { service: 'compaction', state: 'succeeded' },
        { service: 'repair' },
      ]),
    );
    expect(await readRows(table.path)).toEqual(rows);
  },
);

it.runIf(IS_LONG)('restores deleted properties from the copy that it saved', async () => {
  const table = await registered('v6_mor_backlog');
  const { savedProperties } = REPAIRABLE['deleted properties with a saved copy'].make(table.path);
  age(table.path, 1);
  await service.api.expecting(202, 'POST', `/tables/${table.id}/examination`);
  expect(await findingOf(table, 'bad-properties')).toMatchObject({ severity: 'critical', repairable: true });

  const job = await service.api.run(table, { service: 'repair', rule: 'bad-properties' });

  expect(job.state, job.reason).toBe('succeeded');
  expect(readFileSync(join(table.path, '.hoodie/hoodie.properties'), 'latin1')).toBe(savedProperties);
  await freeOf(table, 'bad-properties');
});
