import { RefusedError } from '@laketender/common/errors';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { metadataOfClean } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf, readCleanPlan, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { ClaimedPlan } from '../service/execution.ts';
import { plannerOf } from '../service/planning.ts';
import { refuseUnverified } from '../service/unverified.ts';
import { handOver, type HudiResult } from '../spark/hand-over.ts';
import type { SparkJob } from '../spark/job.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { checkedFilesOf, type FileToDelete } from './check-plan.ts';
import type { StagedWork } from './stage-work.ts';
import type { CleaningResult, CleaningSteps } from './steps.ts';
import { assertGone, assertUnlisted } from './verify-clean.ts';

interface CheckedClean {
  instant: Instant;
  plan: CleanPlan;
  files: FileToDelete[];
}

export function sparkCleaning(job: SparkJob): CleaningSteps {
  return {
    narrow,
    async checkPendingPlans() {
      await checkedCleansOf(job.table);
    },
    execute: (claimed) => execute(job, claimed),
  };
}

/** Hudi does not delete an emptied partition's folder, so a batch of only such folders would recur for ever. */
function narrow(work: StagedWork): StagedWork {
  const cleans = work.cleans
    .filter(({ summary }) => summary.instant !== null || summary.files > 0)
    .map((clean) => ({ ...clean, summary: { ...clean.summary, droppedPartitions: [] } }));
  return { ...work, cleans };
}

/**
 * Hudi runs every pending clean, and cannot be told to run just one. So all of them are checked, and each
 * gets a receipt.
 */
async function execute(job: SparkJob, claimed: ClaimedPlan): Promise<CleaningResult> {
  const { table, instant, onProgress } = claimed;
  const others: (HudiResult & { instant: string })[] = [];
  const receipt = await handOver(job, claimed, async (commit) => {
    await refuseUnverified(table.storage);
    const own = await checked(table, instant);
    const rest = (await checkedCleansOf(table)).filter((clean) => clean.instant.time !== instant.time);
    onProgress(`Hudi is cleaning as ${instant.time}`);
    await job.open();
    await job.run('clean', { instant: instant.time });
    await commit();
    for (const clean of rest) others.push({ ...(await verified(table, clean)), instant: clean.instant.time });
    return verified(table, own);
  });
  return { receipt, others: others.map((other) => ({ ...receipt, ...other })) };
}

async function checkedCleansOf(table: HudiTable): Promise<CheckedClean[]> {
  const cleans: CheckedClean[] = [];
  for (const instant of cleansOf(table))
    if (instant.state !== 'completed') cleans.push(await checked(table, instant));
  return cleans;
}

async function checked(table: HudiTable, instant: Instant): Promise<CheckedClean> {
  await refuseOutsidePaths(table, instant);
  const plan = await readCleanPlan(table, instant);
  const files = await checkedFilesOf(table, instant.time, plan);
  for (const partition of plan.droppedPartitions) {
    const named = new Set(plan.files.get(partition));
    const isData = (name: string): boolean => !!(parseBaseFileName(name) ?? parseLogFileName(name));
    const spared = (await table.storage.list(partition)).find(
      ({ name, isFolder }) => isFolder || (isData(name) && !named.has(name)),
    );
    if (!spared) continue;
    throw new RefusedError(
      `${table.storage.location}: for the clean ${instant.time}, Hudi would delete the folder ` +
        `${JSON.stringify(partition)}, and with it ${spared.name}, which the plan does not name. Use the native engine.`,
    );
  }
  return { instant, plan, files };
}

async function verified(table: HudiTable, { instant, plan, files }: CheckedClean): Promise<HudiResult> {
  await assertGone(table, plan);
  await assertUnlisted(table, metadataOfClean(instant.time, plan, 0));
  return {
    plannedBy: plannerOf(plan.extraMetadata),
    before: totalsOfFiles(files),
    after: totalsOfFiles([]),
    verification: { method: 'plan', when: 'after-commit' },
  };
}
