import type { RollbackReceipt, RollbackSummary } from '@laketender/services/rollback/receipt';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';

export function registerRollback(program: Command): void {
  addServiceCommand(program, 'rollback', {
    name: 'rollback',
    description: 'roll back a failed write or service; by default, every failed write',
    wording: WORDING,
  });
}

const WORDING: Wording<RollbackSummary, RollbackReceipt> = {
  nothing: 'Nothing to roll back.',
  plan({ instant, rolledBack: { action, time }, rollbackLogs, ...totals }) {
    const verb = instant === null ? 'roll back' : `finish the rollback ${instant} of`;
    const logs = rollbackLogs > 0 ? `, and add ${counted(rollbackLogs, 'log')} with a rollback block` : '';
    return [`Would ${verb} the ${action} ${time}: delete ${describeTotals(totals)}${logs}`];
  },
  receipt(receipt) {
    const { instant, rolledBack, after } = receipt;
    const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
    const how = receipt.planKept ? ', and kept its plan' : ` as ${instant}${planner}`;
    return [
      `Rolled back the ${rolledBack.action} ${rolledBack.time}${how}`,
      `  deleted   ${describeTotals(receipt.before)}`,
      ...(after.files > 0 ? [`  added     ${counted(after.files, 'log')} with a rollback block`] : []),
      ...(receipt.reachedMetadataTable ? ['  erased    its commit in the metadata table'] : []),
      `  took      ${describeCost(receipt)}`,
    ];
  },
};
