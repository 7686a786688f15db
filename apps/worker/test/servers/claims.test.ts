import { fileURLToPath } from 'node:url';
import { Store } from '@laketender/store/store';
import { expect, it, onTestFinished } from 'vitest';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { databaseOf } from '../../../../testing/service/embedded-store.ts';
import { SILENT } from '../../../../testing/service/logger.ts';

const service = Deployment.forThisFile();
/** No worker serves it. */
const POOL = 'unserved';

it('lets one of the jobs that race for a table have it, and records only its attempt', async () => {
  const { DATABASE_URL: databaseUrl, REDIS_URL: redisUrl } = service.servers!.env;
  const migrationsFolder = fileURLToPath(new URL('../../../../prisma/migrations', import.meta.url));
  const store = await Store.open({ databaseUrl, redisUrl, migrationsFolder, log: SILENT });
  onTestFinished(() => store.close());
  const table = await service.api.register({
    path: service.copyOf('v6_mor_no_mdt'),
    lock: NO_LOCK,
    pool: POOL,
  });
  const jobs = await Promise.all(Array.from({ length: 8 }, () => service.api.compact(table)));

  const lease = {
    kind: 'job',
    subject: 'all',
    holder: crypto.randomUUID(),
    expiresAt: new Date('2100-01-01'),
  };
  await databaseOf(store).taskLease.create({ data: lease });

  for (let round = 1; round <= jobs.length; round++) {
    const claims = await Promise.all(
      [...jobs, ...jobs].map(({ id }) => store.jobs.start(id, POOL, lease.holder)),
    );
    const [winner, ...others] = claims.filter((claim) => claim !== undefined);
    expect([winner?.attempts, others, await databaseOf(store).jobAttempt.count()]).toEqual([1, [], round]);
    await store.jobs.settle(winner!, { kind: 'skipped', reason: 'Nothing to do.' });
  }

  expect(await service.api.all(`/jobs?table=${table.id}&state=skipped`)).toHaveLength(jobs.length);
});
