import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { becomes } from '../../../testing/derived/settling.ts';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { CAN_MOUNT, whileMountHangs } from '../../../testing/storage/hung-mount.ts';
import { caseOf, copyOfTable } from '../../../testing/tables.ts';

const TABLE = 'v6_mor_no_mdt';

describe.runIf(IS_LONG && CAN_MOUNT && !process.env.TEST_ON_SERVERS)('a mount that hangs', () => {
  const service = Deployment.forThisFile().withWorkFlags(
    ...['--concurrency', '1', '--query-slots', '1', '--refresh-slots', '1', '--ingestion-slots', '1'],
  );
  const register = (name, path) => service.api.register({ name, path, lock: NO_LOCK });
  const made = (route, body) => service.api.expecting(201, 'POST', route, body);

  it('holds neither the API nor any slot, and loses no work', { timeout: 300_000 }, async () => {
    const mount = join(service.root, 'filer');
    mkdirSync(mount);
    const far = await register('far', copyOfTable(TABLE, mount));
    const near = await register('near', service.copyOf(TABLE));
    const linked = await register('linked', service.copyOf(TABLE));
    renameSync(join(linked.path, '.hoodie'), join(mount, 'timeline'));
    symlinkSync(join(mount, 'timeline'), join(linked.path, '.hoodie'));
    const streams = {};
    for (const [name, folder] of [
      ['far', mount],
      ['near', service.root],
    ]) {
      const [sql, path] = [`SELECT count(*) FROM ${name}`, join(service.root, `${name}-count`)];
      await made('/projections', { name: `${name}_count`, sql, path, paused: true });
      const target = { path: join(folder, 'stream'), key: 'id' };
      streams[name] = await made('/ingestions', {
        name: `${name}_stream`,
        source: { kind: 'sample' },
        target,
        paused: true,
      });
    }
    const resume = async (name) => {
      await service.api.expecting(200, 'PATCH', `/projections/${name}_count`, { paused: false });
      await service.api.expecting(200, 'PATCH', `/ingestions/${streams[name].id}`, { paused: false });
    };
    await service.worker.signal('SIGTERM');

    let waiting;
    await whileMountHangs(mount, async () => {
      await service.startWorker();
      const { api } = service;
      waiting = await api.compact(far);
      await resume('far');
      const [query, slices] = ['/query', `/tables/${linked.id}/file-slices`];
      const refused = [api.send('POST', query, { sql: 'FROM far' }), api.send('GET', slices)];
      await resume('near');

      expect(await api.finished(await api.compact(near))).toMatchObject({ state: 'succeeded' });
      expect((await api.query('SELECT count(*) FROM near')).rows).toEqual([[caseOf(TABLE).rows]]);
      await becomes(api, '/projections/near_count', { state: 'current' });
      await becomes(api, `/ingestions/${streams.near.id}`, { state: 'running' });

      for (const { body } of await Promise.all(refused))
        expect(body).toMatchObject({
          status: 503,
          code: 'unavailable',
          detail: expect.stringContaining('not answered'),
        });
      await becomes(api, '/projections/far_count', { reason: expect.stringContaining('not answered') });
      expect(await api.get(`/jobs/${waiting.id}`)).toMatchObject({
        ...{ state: 'queued', attempts: 0 },
        reason: expect.stringContaining('storage does not answer'),
      });
      await eventually(async () =>
        expect((await api.get(`/tables/${linked.id}`)).observationError).toContain('not answered'),
      );
    });
    expect(await service.api.finished(waiting)).toMatchObject({ state: 'succeeded' });
    await becomes(service.api, '/projections/far_count', { state: 'current' });
  });
});
