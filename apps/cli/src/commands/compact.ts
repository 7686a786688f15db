import type { CompactionReceipt, CompactionSummary } from '@laketender/services/compaction/receipt';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerCompact(program: Command): void {
  addServiceCommand(program, 'compaction', {
    name: 'compact',
    description: "run a table's pending compaction plans, then plan and run the remaining backlog",
    wording: WORDING,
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
