import { RefusedError } from '@laketender/common/errors';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import type { CleaningSettings, RunOptions } from '@laketender/engine/run/options';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { metadataOfClean } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf, readCleanPlan, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { plannerOf } from '../service/planning.ts';
import { refuseUnverified } from '../service/unverified.ts';
import { attemptOnSpark, type Findings } from '../spark/hand-over.ts';
import type { SparkJob } from '../spark/job.ts';
import { collecting, dryRunOf, outcomeOf, type SparkOutcome } from '../spark/outcome.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import type { SparkReceipt } from '../spark/receipt.ts';
import { checkedFilesOf, type FileToDelete } from './check-plan.ts';
import { assertGone, assertUnlisted } from './execute-plan.ts';
import { runStaged, stagerOf } from './run-staged.ts';

interface CheckedClean {
  instant: Instant;
  plan: CleanPlan;
  files: FileToDelete[];
}

export async function cleanOnSpark(
  job: SparkJob,
  options: RunOptions & CleaningSettings,
): Promise<SparkOutcome> {
  const stageAll = stagerOf(job.execution, options);
  const stage: typeof stageAll = async () => {
    const staged = await stageAll();
    // Hudi does not delete an emptied partition's folder, so a batch of only such folders would recur for
    // ever.
    return {
      ...staged,
      cleans: staged.cleans.filter(({ summary }) => summary.instant !== null || summary.files > 0),
    };
  };
  let work = await stage();
  await checkedCleansOf(job.execution.table);
  const notes = work.reason === undefined ? [] : [work.reason];
  const plans = work.cleans.map(({ summary }) => ({ ...summary, droppedPartitions: [] }));
  if (options.dryRun) return dryRunOf(plans, notes);
  if (plans.length === 0) return outcomeOf([], notes);

  await job.start();
  return collecting(notes, async (receipts) => {
    const run = async (time: string): Promise<void> => void receipts.push(...(await runCleans(job, time)));
    while (!(await runStaged(work, job.execution, run))) work = await stage();
  });
}

/**
 * Hudi runs every pending clean, and cannot be told to run just one. So all of them are checked, and each
 * gets a receipt.
 */
async function runCleans(job: SparkJob, time: string): Promise<SparkReceipt[]> {
  const others: (Findings & { instant: string })[] = [];
  const first = await attemptOnSpark(job, CLEAN, time, async ({ table, instant, commit }) => {
    await refuseUnverified(table.storage);
    const own = await checked(table, instant);
    const rest = (await checkedCleansOf(table)).filter((clean) => clean.instant.time !== time);
    job.execution.onProgress(`Hudi is cleaning as ${time}`);
    await job.open();
    await job.run('clean', { instant: time });
    await commit();
    for (const clean of rest) others.push({ ...(await verified(table, clean)), instant: clean.instant.time });
    return verified(table, own);
  });
  return first ? [first, ...others.map((other) => ({ ...first, ...other, wallMs: 0, cpuMs: 0 }))] : [];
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

async function verified(table: HudiTable, { instant, plan, files }: CheckedClean): Promise<Findings> {
  await assertGone(table, plan);
  await assertUnlisted(table, metadataOfClean(instant.time, plan, 0));
  return {
    plannedBy: plannerOf(plan.extraMetadata),
    before: totalsOfFiles(files),
    after: totalsOfFiles([]),
    verification: { method: 'plan', when: 'after-commit' },
  };
}
