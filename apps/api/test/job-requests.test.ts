import type { NewJobBody } from '@laketender/contracts/job-requests';
import type { Job } from '@laketender/contracts/jobs';
import type { IssuedToken } from '@laketender/contracts/tokens';
import { expect, it } from 'vitest';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';

const service = Deployment.forThisFile();
const TIME = '20240131120000000';

it('names what is wrong with a request, and makes no job of it', async () => {
  const { id } = await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK });
  const cases: [unknown, string][] = [
    [{ service: 'vacuum' }, '"compaction" or "clustering"'],
    [[], 'object'],
    [{ service: 'compaction', keepCommits: 3 }, 'keepCommits'],
    [{ service: 'compaction', strategy: 'random' }, 'log-size'],
    [{ service: 'compaction', maxBytes: 0 }, 'maxBytes'],
    [{ service: 'compaction', partitions: [] }, 'partitions'],
    [{ service: 'compaction', engine: 'spark', spark: { jars: ['/tmp/mine.jar'] } }, '"spark"'],
    [{ service: 'clustering', layout: 'zorder' }, 'needs the columns'],
    [{ service: 'clustering', sortBy: ['a', 'a'] }, 'each column once'],
    [{ service: 'cleaning', keepCommits: 2, keepVersions: 1 }, 'goes with neither'],
    [{ service: 'cleaning', keepVersions: 0 }, 'keepVersions'],
    [{ service: 'archival', keepMin: 5, keepMax: 4 }, 'at least keepMin'],
    [{ service: 'rollback', instant: 2024 }, 'instant'],
    [{ service: 'restore', savepoint: TIME }, 'A dry run gives it'],
    [{ service: 'expiry' }, 'olderThanDays'],
    [{ service: 'expiry', olderThanDays: 0 }, 'olderThanDays'],
    [{ service: 'metadata', engine: 'spark' }, 'only the native engine'],
    [{ service: 'savepoint', comment: 'a\0b' }, 'control characters'],
    [{ service: 'savepoint-deletion', instant: '../x' }, 'instant time'],
    [{ service: 'trial', sortBy: ['a'] }, 'no setting of compaction'],
    [{ service: 'trial', scratch: '/tmp' }, 'scratch'],
    [{ service: 'trial', dryRun: true }, 'no dry run'],
  ];
  for (const [request, detail] of cases) {
    const { body } = await service.api.send('POST', `/tables/${id}/jobs`, request);
    expect(body, JSON.stringify(request)).toMatchObject({
      status: 400,
      detail: expect.stringContaining(detail),
    });
  }
  expect(await service.api.all(`/jobs?table=${id}`)).toEqual([]);
});

it('keeps what destroys data for admins, to ask for and to cancel, and lets operators see its dry run', async () => {
  const { token } = await service.api.expecting<IssuedToken>(201, 'POST', '/tokens', {
    name: 'ops',
    role: 'operator',
  });
  const operator = service.api.as(token);
  // The pool has no worker, so no job ends before it is cancelled.
  const path = service.copyOf('v9_mor_backlog');
  const table = await service.api.register({ path, lock: NO_LOCK, pool: 'unstaffed' });
  const forAdmins: NewJobBody[] = [
    { service: 'restore', savepoint: TIME, lastWrite: TIME },
    { service: 'expiry', olderThanDays: 1 },
    { service: 'savepoint-deletion', instant: TIME },
    { service: 'rollback', force: true },
    { service: 'clustering', force: true },
  ];
  const refused = { status: 403, detail: expect.stringContaining('needs the role admin') };
  for (const request of forAdmins) {
    expect((await operator.send('POST', `/tables/${table.id}/jobs`, request)).body).toMatchObject(refused);
    await operator.cancel(await operator.submit(table, { ...request, dryRun: true } as NewJobBody));
    const job = await service.api.submit(table, request);
    expect((await operator.send('POST', `/jobs/${job.id}/cancel`)).body).toMatchObject(refused);
    expect(await service.api.cancel(job)).toMatchObject({ state: 'cancelled' });
  }
  for (const name of ['cleaning', 'archival', 'rollback', 'savepoint', 'metadata', 'trial'] as const) {
    const job: Job = await operator.cancel(await operator.submit(table, { service: name }));
    expect(job).toMatchObject({ state: 'cancelled', requestedBy: 'ops', cancelledBy: 'ops' });
  }
});
