import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { it, onTestFinished } from 'vitest';
import { ChangeFeed } from '../../../../testing/flink/change-feed.ts';
import { ModelledJob } from '../../../../testing/flink/modelled-job.ts';
import { SHORT_HISTORY, Takeover } from '../../../../testing/flink/takeover.ts';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { RELEASES } from '../../../../testing/stock-hudi.ts';

const service = Deployment.forThisFile();

it.runIf(IS_LONG).each(Object.values(RELEASES))(
  'serves a model of a Flink job on Hudi %s, and rolls back only the instant that its restart abandons',
  { timeout: 1_800_000 },
  async (release) => {
    const folder = join(service.root, '..', `model-${release}`);
    mkdirSync(folder);
    const table = join(service.root, `model-${release}`);
    const feed = new ChangeFeed(join(folder, 'changes.csv'), `${SEED} ${release}`);
    feed.add(200);
    const job = new ModelledJob(release, table, feed.file);
    onTestFinished(() => job.dispose());
    const takeover = new Takeover(service, job, feed, table);

    await takeover.adopt(1, {
      lock: { provider: 'filesystem' },
      writer: { timezone: 'UTC' },
      profile: 'olap',
      overrides: SHORT_HISTORY,
    });
    await takeover.serve({ compaction: 3 });

    const abandoned = await takeover.killInCheckpoint();
    await takeover.restart();
    const checkpointed = await takeover.killBeforeCommit();
    await takeover.expireHeartbeats();
    await takeover.expectSpared(checkpointed);
    await takeover.restart();
    await takeover.expectCommitted(checkpointed);
    await takeover.expectRolledBack(abandoned);

    await takeover.serve({ compaction: 3, cleaning: 2, archival: 1 });
    report(`A model of Flink on Hudi ${release}`, await takeover.finish());
  },
);
