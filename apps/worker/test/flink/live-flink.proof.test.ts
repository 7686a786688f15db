import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { it, onTestFinished } from 'vitest';
import { bundleNameOf, findFlinkBundle, type HudiRelease } from '../../../../testing/flink/bundle.ts';
import { ChangeFeed } from '../../../../testing/flink/change-feed.ts';
import { FlinkJob, type JobKind } from '../../../../testing/flink/flink-job.ts';
import { SHORT_HISTORY, Takeover } from '../../../../testing/flink/takeover.ts';
import { report, SEED } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';

const service = Deployment.forThisFile();

const RELEASES: HudiRelease[] = ['0.15.0', '1.0.2', '1.2.0'];
const KINDS: JobKind[] = ['upsert', 'changelog', 'append', 'non-blocking'];
// Non-blocking concurrency control came with Hudi 1.0.
const CASES = KINDS.flatMap((kind) => RELEASES.map((release) => [kind, release] as const)).filter(
  ([kind, release]) => kind !== 'non-blocking' || release !== '0.15.0',
);

it.for(CASES)('serves a Flink job across its restarts: %s on Hudi %s', async ([kind, release], test) => {
  const bundle = findFlinkBundle(release);
  if (bundle === null)
    return test.skip(
      `${bundleNameOf(release)} ${release} was not found in HUDI_FLINK_BUNDLE or, where that is unset, on Maven Central.`,
    );
  const name = `${kind}-${release}`;
  const folder = join(service.root, '..', `flink-${name}`);
  mkdirSync(folder);
  const table = join(service.root, name);
  const feed = new ChangeFeed(join(folder, 'changes.csv'), `${SEED} ${name}`, kind === 'append');
  const job = new FlinkJob({ release, bundle, kind, table, feed: feed.file, folder });
  onTestFinished(() => job.kill());
  const takeover = new Takeover(service, job, feed, table);
  const rewriting = kind === 'append' ? 'clustering' : 'compaction';

  await takeover.adopt(3, {
    lock: { provider: 'filesystem' },
    // Storage shows the rest of the writer's profile.
    writer: { timezone: 'UTC', ...(kind === 'changelog' && { job: kind }) },
    profile: 'olap',
    overrides: SHORT_HISTORY,
  });
  await takeover.serve({ [rewriting]: 3, cleaning: 1 });
  await takeover.expectReplay();

  const abandoned = await takeover.killInCheckpoint();
  await takeover.expireHeartbeats();
  await takeover.restart();
  await takeover.serve({ [rewriting]: 1 });
  await takeover.expectReplay();

  const checkpointed = await takeover.killBeforeCommit();
  await takeover.expireHeartbeats();
  await takeover.expectSpared(checkpointed);
  await takeover.restart();
  await takeover.expectCommitted(checkpointed);
  await takeover.expectRolledBack(abandoned);
  await takeover.expectReplay();

  await takeover.serve({
    [rewriting]: 3,
    cleaning: 2,
    archival: 1,
    ...(release === '1.2.0' && { metadata: 1 }),
  });
  report(`Flink, ${kind} on Hudi ${release}`, await takeover.finish());
});
