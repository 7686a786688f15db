import { describe, expect, it } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { browserForThisFile, expectAccessible } from '../../../../testing/service/browser.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { Gates } from '../../../../testing/service/gates.ts';

// Only real servers can have two workers.
process.env.TEST_ON_SERVERS = '1';

describe.runIf(IS_LONG)('a job on two workers', () => {
  const gates = Gates.forThisFile();
  const service = Deployment.forThisFile()
    .withWorkFlags('--concurrency', '1')
    .withEnv({ ...gates.env, LAKETENDER_SHARE_ABOVE: '1KB' });
  const open = browserForThisFile(service);

  it('shows its batches as they run, and its workers in the receipt', async () => {
    await service.startWorker();
    gates.close('job');
    gates.close('batch');
    const table = await service.api.register({
      name: 'orders',
      path: service.copyOf('v9_mor_backlog'),
      lock: NO_LOCK,
    });
    const job = await service.api.compact(table);
    const { workerPid } = await gates.held('batch');

    const page = await open(`/jobs/${job.id}`, service.api.token);
    await page.getByText('0 of 6 file groups rewritten, on 2 workers.').waitFor();
    expect(await page.getByRole('row', { name: `:${workerPid}` }).innerText()).toContain('running');
    await expectAccessible(page);

    gates.open('batch');
    gates.open('job');
    await page.getByText('6 of 6 file groups rewritten, on 2 workers.').waitFor();
    await page.getByText('rewritten by 2 workers').waitFor();
  });
});
