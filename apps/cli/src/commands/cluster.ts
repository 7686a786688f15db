import type { ClusteringSettings } from '@laketender/engine/run/options';
import type { ClusteringReceipt, ClusteringSummary } from '@laketender/services/clustering/receipt';
import type { Skipping } from '@laketender/services/clustering/skipping';
import type { Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { withSortFlags } from '../table/flags.ts';
import {
  atLeast,
  printOutcome,
  repeated,
  runOptionsOf,
  serviceCommand,
  type ServiceFlags,
  type Wording,
} from '../table/run-service.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

interface ClusterFlags
  extends ServiceFlags, Pick<ClusteringSettings, 'sortBy' | 'layout' | 'quietMinutes' | 'force'> {
  targetSize?: number;
  smallFileSize?: number;
  maxSize?: number;
  partition?: string[];
}

export function registerCluster(program: Command): void {
  withSortFlags(
    serviceCommand(
      program,
      'cluster',
      "run a table's pending clustering plans, then merge its small files and sort them",
    ),
  )
    .option('--target-size <size>', 'the size of the new files (default: 120MB)', parseSize)
    .option('--small-file-size <size>', 'a file below this is small (default: half the target)', parseSize)
    .option('--max-size <size>', 'how much the new plan may read (default: 8GB)', parseSize)
    .option('--partition <path>', 'only this partition; can be repeated', repeated)
    .option('--quiet-minutes <minutes>', 'leave out partitions written to more recently', atLeast(0))
    .option('--pending-only', 'run the pending plans, and make none')
    .option('--force', 'cluster a table that Flink writes')
    .action(async (path: string, flags: ClusterFlags, command: Command) => {
      const { sortBy, layout, quietMinutes, force } = flags;
      if (layout === 'zorder' && !sortBy && !flags.pendingOnly)
        command.error('error: --layout zorder needs --sort-by');
      const options = runOptionsOf(flags, command);
      const { clusterTable } = await import('@laketender/services/clustering/cluster-table');
      const outcome = await clusterTable(path, {
        ...options,
        ...{ sortBy, layout, quietMinutes, force, partitions: flags.partition },
        ...{
          targetFileBytes: flags.targetSize,
          smallFileBytes: flags.smallFileSize,
          maxBytes: flags.maxSize,
        },
      });
      await printOutcome(outcome, flags, WORDING);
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
