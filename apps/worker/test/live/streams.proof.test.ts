import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { expectAtRest } from '../../../../testing/proof/rest.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { RELEASES, StockHudi } from '../../../../testing/stock-hudi.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: undefined });

const BATCHES = 60;
/** `olap` keeps 6 hours, in which nothing would be cleaned or archived. */
const SHORT_RETENTION = { cleaning: { keepHours: 0, everyMinutes: 0 } };

/** The most batches that ended between two compactions, before the first, or after the last. */
function longestRunWithout(compactedAt, batchesEndedAt) {
  const bounds = [-Infinity, ...compactedAt.toSorted((a, b) => a - b), Infinity];
  return Math.max(
    ...bounds.slice(1).map((end, i) => batchesEndedAt.filter((at) => at >= bounds[i] && at < end).length),
  );
}

it.runIf(IS_LONG).each([6, 8, 9])(
  'serves a structured stream with deletes and returning keys on table version %i, with only our text added',
  { timeout: 3_600_000 },
  async (version) => {
    const name = `stream-${version}`;
    const hudi = new StockHudi(RELEASES[version], service.root);
    onTestFinished(() => hudi.stop());
    await hudi.beginStream(name);
    const table = await service.api.register({
      path: join(service.root, name),
      lock: { provider: 'filesystem' },
      writer: { engine: 'spark-streaming', timezone: 'UTC' },
      profile: 'olap',
      overrides: SHORT_RETENTION,
    });
    const { text } = await service.api.get(`/tables/${table.id}/writer-settings`);

    const { endedAt, ...streamed } = await hudi.stream(name, BATCHES, text, `${SEED}`);

    const jobs = await expectAtRest(service.api, table);
    await hudi.expectReplay(name);
    const compactions = (
      await service.api.all(`/jobs?table=${table.id}&service=compaction&state=succeeded`)
    ).map(({ id }) => service.api.get(`/jobs/${id}`));
    const finished = await Promise.all(compactions);
    const kept = finished
      .flatMap(({ receipt }) => receipt.plans.flatMap(({ fileGroups }) => fileGroups))
      .reduce((sum, { returningKeys = 0 }) => sum + returningKeys, 0);
    const longestRun = longestRunWithout(
      finished.map(({ finishedAt }) => Date.parse(finishedAt)),
      endedAt,
    );
    report(`Hudi ${RELEASES[version]}`, { ...streamed, kept, longestRun, jobs });
    expect(streamed.failures).toEqual([]);
    expect(endedAt).toHaveLength(BATCHES);
    expect(Object.keys(jobs)).toEqual(expect.arrayContaining(['compaction', 'cleaning', 'archival']));
    expect(kept).toBeGreaterThan(0);
    expect(longestRun).toBeLessThanOrEqual(10);
    await service.api.expecting(200, 'PATCH', `/tables/${table.id}`, { paused: true });
  },
);
