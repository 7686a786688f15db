import type { CleaningSettings } from '@laketender/engine/run/options';
import type { CleaningReceipt, CleaningSummary } from '@laketender/services/cleaning/receipt';
import { Option, type Command } from 'commander';
import { parseInstant } from '../table/flags.ts';
import {
  atLeast,
  printOutcome,
  runOptionsOf,
  serviceCommand,
  type ServiceFlags,
  type Wording,
} from '../table/run-service.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerClean(program: Command): void {
  serviceCommand(
    program,
    'clean',
    "run a table's pending clean plans, then delete the files that it no longer needs",
  )
    .addOption(
      new Option('--keep-commits <count>', 'keep what the last commits need (default: 10)')
        .argParser(atLeast(1))
        .conflicts(['keepHours', 'keepVersions']),
    )
    .addOption(
      new Option('--keep-hours <hours>', 'keep what the commits of the last hours need')
        .argParser(atLeast(0))
        .conflicts('keepVersions'),
    )
    .option('--keep-versions <count>', 'keep the last slices of each file group', atLeast(1))
    .option('--keep-from <instant>', 'also keep what a reader needs from this instant time on', parseInstant)
    .option('--batch-files <count>', 'how many files one clean instant deletes (default: 10000)', atLeast(1))
    .option('--pending-only', 'run the pending plans, and make none')
    .action(async (path: string, flags: ServiceFlags & CleaningSettings, command: Command) => {
      const options = runOptionsOf(flags, command);
      const { keepCommits, keepHours, keepVersions, keepFrom, batchFiles } = flags;
      const { cleanTable } = await import('@laketender/services/cleaning/clean-table');
      const outcome = await cleanTable(path, {
        ...options,
        keepCommits,
        keepHours,
        keepVersions,
        keepFrom,
        batchFiles,
      });
      await printOutcome(outcome, flags, WORDING);
    });
}

const WORDING: Wording<CleaningSummary, CleaningReceipt> = {
  nothing: 'Nothing to clean.',
  plan: (plan) => [
    `${plan.instant === null ? 'Would delete' : `Would run the pending plan ${plan.instant}:`} ${describeTotals(plan)}`,
    ...(plan.paths ?? []).map((path) => `  file      ${path}`),
    ...describeRest(plan),
  ],
  receipt: (receipt) => [
    `Committed ${receipt.instant}${receipt.plannedBy === 'writer' ? ", the writer's plan" : ''}`,
    `  deleted   ${describeTotals(receipt.before)} in ${counted(receipt.partitions, 'partition')}`,
    ...describeRest(receipt),
    `  took      ${describeCost(receipt)}`,
  ],
};

function describeRest({ droppedPartitions, oldestReadable }: CleaningSummary | CleaningReceipt): string[] {
  return [
    ...droppedPartitions.map((partition) => `  folder    ${partition}`),
    ...(oldestReadable === null ? [] : [`  readable  from ${oldestReadable} on`]),
  ];
}
