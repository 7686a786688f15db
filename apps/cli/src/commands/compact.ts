import type { CompactionSettings } from '@laketender/engine/run/options';
import type { CompactionSummary } from '@laketender/services/compaction/compact-table';
import type { CompactionReceipt } from '@laketender/services/compaction/receipt';
import { Option, type Command } from 'commander';
import { parseSize } from '../service/flags.ts';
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

interface CompactFlags extends ServiceFlags {
  strategy: CompactionSettings['strategy'];
  minLogSize?: number;
  maxPartitions?: number;
  maxSize?: number;
  partition?: string[];
}

export function registerCompact(program: Command): void {
  serviceCommand(
    program,
    'compact',
    "run a table's pending compaction plans, then plan and run the remaining backlog",
  )
    .option('--pending-only', 'run the pending plans, and make none')
    .addOption(
      new Option('--strategy <strategy>', 'which file groups come first')
        .choices(['log-size', 'log-ratio', 'newest-partitions', 'oldest-partitions'])
        .default('log-size'),
    )
    .option('--min-log-size <size>', 'leave out file groups with less in their logs', parseSize)
    .option('--max-partitions <count>', 'only the first partitions, in the order of the strategy', atLeast(1))
    .option('--max-size <size>', 'how much the new plan may read', parseSize)
    .option('--partition <path>', 'only this partition; can be repeated', repeated)
    .action(async (path: string, flags: CompactFlags, command: Command) => {
      const options = runOptionsOf(flags, command);
      const {
        strategy,
        minLogSize: minLogBytes,
        maxPartitions,
        maxSize: maxBytes,
        partition: partitions,
      } = flags;
      const { compactTable } = await import('@laketender/services/compaction/compact-table');
      const outcome = await compactTable(path, {
        ...options,
        strategy,
        minLogBytes,
        maxPartitions,
        maxBytes,
        partitions,
      });
      await printOutcome(outcome, flags, WORDING);
    });
}

const WORDING: Wording<CompactionSummary, CompactionReceipt> = {
  nothing: 'Nothing to compact.',
  plan(plan) {
    const action =
      plan.instant === null ? 'Would plan and compact' : `Would run the pending plan ${plan.instant}:`;
    return [`${action} ${counted(plan.fileGroups, 'file group')} (${describeTotals(plan)})`];
  },
  receipt(receipt) {
    const total = (change: 'inserts' | 'updates' | 'deletes'): string =>
      receipt.fileGroups.reduce((sum, group) => sum + group[change], 0).toLocaleString('en');
    const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
    return [
      `Committed ${receipt.instant}${planner}: ${counted(receipt.fileGroups.length, 'file group')}`,
      `  files     ${describeTotals(receipt.before)} -> ${describeTotals(receipt.after)}`,
      `  changes   ${total('inserts')} inserted, ${total('updates')} updated, ${total('deletes')} deleted`,
      `  verified  ${counted(receipt.rows, 'row')}, checksum ${receipt.checksum}`,
      `  took      ${describeCost(receipt)}`,
    ];
  },
};
