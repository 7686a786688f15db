import type { Skipping } from '@laketender/engine/rewrite/skipping';
import type { ClusteringReceipt, ClusteringSummary } from '@laketender/services/clustering/receipt';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerCluster(program: Command): void {
  addServiceCommand(program, 'clustering', {
    name: 'cluster',
    description: "run a table's pending clustering plans, then merge its small files and sort them",
    wording: WORDING,
  });
}

const WORDING: Wording<ClusteringSummary, ClusteringReceipt> = {
  nothing: 'Nothing to cluster.',
  plan: (plan) =>
    plan.fileGroups === 0
      ? []
      : [
          `${plan.instant === null ? 'Would plan and cluster' : `Would run the pending plan ${plan.instant}:`} ` +
            `${counted(plan.fileGroups, 'file group')} (${describeTotals(plan)}) into ${plan.outputs}, ` +
            `in ${counted(plan.partitions.length, 'partition')}`,
        ],
  receipt: (receipt) => [
    `Committed ${receipt.instant}${receipt.plannedBy === 'writer' ? ", the writer's plan" : ''}`,
    `  files     ${describeTotals(receipt.before)} -> ${describeTotals(receipt.after)}`,
    ...receipt.skipping.map(describeSkipping),
    `  verified  ${counted(receipt.rows, 'row')}, checksum ${receipt.checksum}`,
    `  took      ${describeCost(receipt)}`,
  ],
};

function describeSkipping({ column, before, after, afterByRowGroup }: Skipping): string {
  const percent = (share: number): string => `${Math.round(share * 100)}%`;
  return `  skipping  a filter on ${column} skips ${percent(before)} -> ${percent(after)} by file, ${percent(afterByRowGroup)} by row group`;
}
