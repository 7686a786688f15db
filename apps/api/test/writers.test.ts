import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { BY_COUNT, liveTable } from '../../../testing/service/due-table.ts';
import { eventually } from '../../../testing/service/program.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';

const service = Deployment.forThisFile();
const LOCK = { provider: 'filesystem' };

const patch = (id, change, status = 200) => service.api.expecting(status, 'PATCH', `/tables/${id}`, change);
const rulesOf = async (id) => (await service.api.get(`/tables/${id}`)).findings.map(({ rule }) => rule);

/** A table whose compaction is due, and held back for want of evidence. */
async function heldTable() {
  const { path } = liveTable(service, 4);
  const { id } = await service.api.register({ path, lock: LOCK, profile: 'olap', overrides: BY_COUNT });
  await eventually(async () => expect(await rulesOf(id)).toContain('writer-unconfirmed'));
  expect(await service.api.all(`/jobs?table=${id}`)).toEqual([]);
  return { id, path };
}

async function expectServed(id) {
  await eventually(async () => {
    expect(await service.api.all(`/jobs?table=${id}`)).not.toEqual([]);
    expect(await rulesOf(id)).not.toContain('writer-unconfirmed');
  });
}

describe('scheduled services wait for', () => {
  it('a write with a heartbeat', async () => {
    const { id, path } = await heldTable();
    const time = new Date().toISOString().replace(/\D/g, '');
    mkdirSync(join(path, '.hoodie/.heartbeat'));
    writeFileSync(join(path, '.hoodie/.heartbeat', time), '');
    writeFileSync(join(path, `.hoodie/timeline/${time}.deltacommit.requested`), '');
    await patch(id, { tags: ['observe it now'] });
    await expectServed(id);
    expect(await service.api.get(`/tables/${id}`)).toMatchObject({ writerEvidence: 'heartbeat' });
  });

  it("an operator's check that passes, which holds until one fails, or the lock or the engine changes", async () => {
    const { id, path } = await heldTable();
    const { text } = await service.api.get(`/tables/${id}/writer-settings`);
    const check = (api, pasted) =>
      api.expecting(200, 'POST', `/tables/${id}/writer-settings/check`, { text: pasted });
    expect(await check(service.api, `${text}\nhoodie.write.lock.provider=x`)).toMatchObject({ safe: false });
    expect(await check(await service.api.issue('viewer', 'viewer'), text)).toMatchObject({ safe: true });
    expect(await service.api.get(`/tables/${id}`)).toMatchObject({ writerEvidence: null });

    await check(service.api, text);
    await expectServed(id);
    expect(await patch(id, { lock: LOCK })).toMatchObject({ writerEvidence: 'check' });
    expect(await patch(id, { lock: { ...LOCK, path } })).toMatchObject({ writerEvidence: null });

    await patch(id, { lock: LOCK });
    await check(service.api, text);
    await check(service.api, `${text}\nhoodie.write.lock.provider=x`);
    expect(await service.api.get(`/tables/${id}`)).not.toMatchObject({ writerEvidence: 'check' });
    await check(service.api, text);
    expect(await patch(id, { writer: { engine: 'streamer' } })).toMatchObject({ writerEvidence: null });
  });

  it.each([{ writer: { confirmed: true } }, { lock: { provider: 'none' } }])('%j', async (change) => {
    const { id } = await heldTable();
    await patch(id, change);
    await expectServed(id);
  });
});

it('refuses an engine or an index that it does not know, by name', async () => {
  const { id } = await service.api.register({ path: liveTable(service, 1).path });
  expect((await patch(id, { writer: { engine: 'flnk' } }, 422)).detail).toMatch(/"flnk".*spark-streaming/);
  expect((await patch(id, { writer: { index: 'blom' } }, 422)).detail).toMatch(/"blom".*BLOOM/);
  await patch(id, { writer: { engine: 'Flink', index: 'flink-state', release: '1.0.2', job: 'changelog' } });
});

it('tells once of a writer that upgrades the table', async () => {
  const { path } = new SyntheticTable({ version: 8, path: mkdtempSync(join(service.root, 'old-')) });
  const { id } = await service.api.register({ path });
  const file = join(path, '.hoodie/hoodie.properties');
  writeFileSync(file, readFileSync(file, 'utf8').replace('table.version=8', 'table.version=9'));
  await patch(id, { tags: ['observe it now'] });
  await eventually(async () => {
    const { items } = await service.api.get(`/events?table=${id}&cursor=`);
    expect(items.filter(({ type }) => type === 'table.upgraded')).toMatchObject([
      { summary: expect.stringContaining('from version 8 to 9') },
    ]);
  });
});
