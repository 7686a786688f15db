import type { CleaningReceipt, CleaningSummary } from '@laketender/services/cleaning/receipt';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerClean(program: Command): void {
  addServiceCommand(program, 'cleaning', {
    name: 'clean',
    description: "run a table's pending clean plans, then delete the files that it no longer needs",
    wording: WORDING,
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
